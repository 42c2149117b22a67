#include "anonymize/card_scrubber.h"

#include "core/card_keys.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

// The parts of a card's key, in snake case and without list indices.
std::vector<std::string> key_parts(const CardField& field) {
  std::string key;
  for (const char c : field.key) {
    if (c >= 'A' && c <= 'Z' && !key.empty() && key.back() >= 'a' && key.back() <= 'z') key += '_';
    key += c;
  }
  std::vector<std::string> parts;
  for (const std::string_view part : split(key, "."))
    parts.push_back(lowercase(part.substr(0, part.find('['))));
  return parts;
}

bool has_word(std::string_view key, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(split(key, "_- "),
                             [&](std::string_view word) { return is_one_of(word, words); });
}

bool names_a_person(std::string_view key) {
  return has_word(
      key, {"contributor", "contributors", "contact", "author", "authors", "owner", "maintainer", "submitter",
            "user", "username", "logname", "login", "email", "mail", "creator", "by"});
}

bool names_a_secret(std::string_view key) {
  return has_word(key, {"password", "passwd", "secret", "credentials", "apikey"}) ||
         key.ends_with("_token") || key.ends_with("_key") || key == "token";
}

// The variable, if the field is in an environment: a mapping, or a list of NAME=value.
std::optional<std::string> variable_of(const CardField& field) {
  const std::vector<std::string> parts = key_parts(field);
  const auto section = std::ranges::find_if(parts, [](const std::string& part) {
    return has_word(part, {"env", "envs", "environ", "environment"});
  });
  if (section == parts.end()) return std::nullopt;
  if (section + 1 != parts.end()) return lowercase(field.key.substr(field.key.rfind('.') + 1));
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

// A contributor may well be called after the model or the device, as in "NVIDIA Research", or after the work.
bool names_a_product(const CardField& field) {
  if (const std::optional<CardKeyMatch> match = match_card_key(field.key);
      match && !contains(match->rest, ".")) {
    using enum CardKey;
    const CardKey key = match->key;
    if (info_of(key).type == CardType::kChoice || key == kModelFamily || key == kFramework ||
        key == kLibrary || key == kTraces)
      return true;
  }
  const std::vector<std::string> parts = key_parts(field);
  return !parts.empty() && is_one_of(parts.back(), {"model_family", "model", "type", "name", "hf_url"});
}

// Takes the values out of a command line's NAME=value words. Numbers stay, since prose has "TP=2".
std::string without_environment(std::string_view text, Scrubber& scrubber) {
  const auto in_name = [](char c) { return (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_'; };
  std::string kept;
  for (size_t equals = text.find('='); equals != std::string_view::npos; equals = text.find('=')) {
    size_t begin = equals;
    while (begin > 0 && in_name(text[begin - 1])) --begin;
    const std::string name = lowercase(text.substr(begin, equals - begin));
    kept += text.substr(0, equals + 1);
    text.remove_prefix(equals + 1);

    const bool quoted = text.starts_with('"') || text.starts_with('\'');
    const size_t end = quoted ? text.find(text.front(), 1) : text.find_first_of(" \t\r\n;");
    const std::string_view value = text.substr(0, quoted && end != std::string_view::npos ? end + 1 : end);
    const bool is_number = value.find_first_not_of("0123456789.,)") == std::string_view::npos;
    if (name.size() < 2 || (!names_a_secret(name) && (is_number || is_communication_setting(name)))) continue;
    if (names_a_person(name)) scrubber.add_person(value);
    scrubber.learn_from(value);
    kept += "<removed>";
    text.remove_prefix(value.size());
  }
  return kept += text;
}

}  // namespace

bool is_communication_setting(std::string_view variable) {
  return starts_with_any(variable, {"nccl_",         "torch_nccl_",
                                    "rccl_",         "gloo_",
                                    "msccl",         "nvshmem_",
                                    "ccl_",          "ucx_",
                                    "ucc_",          "fi_",
                                    "ofi_nccl_",     "ompi_mca_",
                                    "mpich_",        "sharp_coll_",
                                    "hccl_",         "i_mpi_",
                                    "horovod_",      "deepep_",
                                    "vllm_all2all_", "libtpu_init_args",
                                    "xla_flags",     "cuda_device_max_connections"});
}

Scrubber scrubber_for(const Card& card) {
  Scrubber scrubber;
  for (const CardField& field : card.fields) {
    if (std::ranges::any_of(key_parts(field), names_a_person)) scrubber.add_person(field.value);
    scrubber.learn_from(field.value);
  }
  return scrubber;
}

void scrub_card(Card& card) {
  Scrubber scrubber = scrubber_for(card);
  std::erase_if(card.fields, [](const CardField& field) { return !may_be_stored(field); });
  for (CardField& field : card.fields) field.value = without_environment(field.value, scrubber);
  for (CardField& field : card.fields) {
    field.value = names_a_product(field) ? Scrubber::scrub_paths_and_addresses(field.value)
                                         : scrubber.scrub(field.value);
    field.key = Scrubber::scrub_paths_and_addresses(field.key);
  }
}

}  // namespace lockstep::anonymize
