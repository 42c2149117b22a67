#include "anonymize/policy.h"

#include <fmt/core.h>

#include <utility>

#include "anonymize/scrubber.h"
#include "core/error.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

// The parts of a card's key, in lower case and without list indices.
std::vector<std::string> key_parts(const CardField& field) {
  const std::string key = lowercase(field.key);
  std::vector<std::string> parts;
  for (const std::string_view part : split(key, ".")) parts.emplace_back(part.substr(0, part.find('[')));
  return parts;
}

bool has_word(std::string_view key, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(split(key, "_- "),
                             [&](std::string_view word) { return is_one_of(word, words); });
}

bool names_a_person(std::string_view key) {
  return has_word(key, {"contributor", "contributors", "contact", "author", "authors", "owner", "maintainer",
                        "submitter", "user", "username", "logname", "login", "email", "mail"});
}

bool names_a_secret(std::string_view key) {
  return has_word(key, {"password", "passwd", "secret", "credentials", "apikey"}) ||
         key.ends_with("_token") || key.ends_with("_key") || key == "token";
}

bool is_communication_setting(std::string_view variable) {
  return starts_with_any(
      variable, {"nccl_", "torch_nccl_", "rccl_", "gloo_", "msccl", "nvshmem_", "ccl_", "ucx_", "ucc_", "fi_",
                 "ofi_nccl_", "ompi_mca_", "mpich_", "sharp_coll_"});
}

// The variable, if the field is in an environment: a mapping, or a list of NAME=value.
std::optional<std::string> variable_of(const CardField& field) {
  const std::vector<std::string> parts = key_parts(field);
  const auto section = std::ranges::find_if(parts, [](const std::string& part) {
    return has_word(part, {"env", "envs", "environ", "environment"});
  });
  if (section == parts.end()) return std::nullopt;
  if (section + 1 != parts.end()) return parts.back();
  // Several assignments in one string cannot be vouched for by the first.
  if (std::ranges::count(field.value, '=') != 1) return "";
  return lowercase(field.value.substr(0, field.value.find('=')));
}

bool may_be_stored(const CardField& field) {
  if (std::ranges::any_of(key_parts(field),
                          [](auto& part) { return names_a_person(part) || names_a_secret(part); })) {
    return false;
  }
  const std::optional<std::string> variable = variable_of(field);
  return !variable || (is_communication_setting(*variable) && !names_a_secret(*variable));
}

class InternalPolicy final : public Policy {
 public:
  // Raise the number when the same input would be stored differently.
  [[nodiscard]] std::string id() const override { return "internal-1"; }

  void apply(TraceInfo& trace) const override {
    std::vector<std::string*> free_text{&trace.header.process};
    for (Name& name : trace.names) {
      if (name.kind == EventKind::kKernel) {
        name.text = Scrubber::scrub_paths_and_addresses(name.text);
      } else {
        free_text.push_back(&name.text);
      }
    }
    for (Track& track : trace.tracks) free_text.insert(free_text.end(), {&track.process, &track.thread});
    for (Group& group : trace.groups) {
      // A group's name has to come out the same on every rank, whatever else each one's file reveals.
      group.name = Scrubber::scrub_paths_and_addresses(group.name);
      free_text.push_back(&group.description);
    }
    trace.header.host = Scrubber::scrub_paths_and_addresses(trace.header.host);
    trace.header.device = Scrubber::scrub_paths_and_addresses(trace.header.device);

    Scrubber scrubber;
    for (const PrivateText& clue : std::exchange(trace.private_text, {})) {
      if (clue.is_user_name) scrubber.add_user(clue.text);
      scrubber.learn_from(clue.text);
    }
    for (const std::string* text : free_text) scrubber.learn_from(*text);
    for (std::string* text : free_text) *text = scrubber.scrub(*text);
  }

  void apply(Card& card) const override {
    Scrubber scrubber;
    for (const CardField& field : card.fields) {
      const std::vector<std::string> parts = key_parts(field);
      if (!parts.empty() && names_a_person(parts.back())) scrubber.add_user(field.value);
      scrubber.learn_from(field.value);
    }
    std::erase_if(card.fields, [](const CardField& field) { return !may_be_stored(field); });
    for (CardField& field : card.fields) {
      field.key = Scrubber::scrub_paths_and_addresses(field.key);
      field.value = scrubber.scrub(field.value);
    }
  }
};

}  // namespace

std::unique_ptr<const Policy> make_policy(std::string_view name) {
  if (name == "internal") return std::make_unique<InternalPolicy>();
  throw UsageError(
      fmt::format("--anonymize {}: {}. Use --anonymize internal, and keep its output within your site.", name,
                  name == "public" ? "this version cannot make results that are safe to publish"
                                   : "there is no such policy"));
}

}  // namespace lockstep::anonymize
