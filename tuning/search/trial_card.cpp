#include "tuning/search/trial_card.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/card_values.h"
#include "core/text.h"
#include "core/workload.h"

namespace lockstep::search {
namespace {

using enum CardKey;

constexpr std::array kDegrees{kDpReplicate, kDpShard, kTp, kPp, kCp};

// The names that tuning files give to a card's keys, folded, and without an ending of "size" or "degree".
constexpr std::pair<CardKey, std::string_view> kNames[] = {
    {kDpReplicate, "dpreplicate"},
    {kDpShard, "dpshard fsdp"},
    {kTp, "tp tensorparallel tensormodelparallel"},
    {kPp, "pp pipelineparallel pipelinemodelparallel"},
    {kCp, "cp contextparallel"},
    {kEp, "ep expertparallel expertmodelparallel"},
    {kPpMicrobatch, "ppmb microbatch mbs"},
    {kBatchSize, "batch globalbatch gbs"},
    {kSeqLen, "seqlen seqlength sequencelength"},
    {kInputLen, "inputlen"},
    {kOutputLen, "outputlen"},
    {kDevices, "gpus numgpus ngpus totalgpus devices world"},
    {kPrecision, "precision dtype"}};

std::string stem_of(std::string_view key) {
  std::string stem = folded(key);
  for (const std::string_view ending : {"size", "degree"}) {
    if (stem.ends_with(ending)) stem.resize(stem.size() - ending.size());
  }
  return stem;
}

// The same for a field, wherever a card puts it. The items of a list share one.
std::string identity_of(const CardField& field) {
  const std::optional<CardKeyMatch> match = match_card_key(field.key);
  const std::string path = match ? fmt::format("{}{}", info_of(match->key).path, match->rest) : field.key;
  return path.substr(0, path.find('['));
}

// CCL-Search appends its history to the card, and a card may come from an earlier search.
bool is_of_a_search(const CardField& field) {
  const std::optional<CardKeyMatch> match = match_card_key(field.key);
  return starts_with_any(lowercase(field.key), {"runs[", "search.", "config_space[", "optimization_goal."}) ||
         (match && match->key == kTraceDir);
}

class Editor {
 public:
  explicit Editor(Card card) : card_(std::move(card)) { std::erase_if(card_.fields, is_of_a_search); }

  void apply(std::string_view key, const std::string& value) {
    const std::string stem = stem_of(key);
    const std::optional<double> count = parse_count(value);
    if (is_one_of(stem, {"dp", "dataparallel"}) && count) replicas_ = count;
    if (const std::string variable = variable_of(key); starts_with_any(variable, {"NCCL_", "RCCL_"}))
      put({{fmt::format("{}.{}", info_of(kLibraryEnv).path, variable), value}});
    for (const auto& [card_key, names] : kNames) {
      if (std::ranges::count(split(names, " "), stem) == 0 || (!count && card_key != kPrecision)) continue;
      set(card_key, value);
      if (stem == "globalbatch" || stem == "gbs") erase(kBatchSizeScope);
    }
  }

  // A script that copies the search's card knows no better than that card. One that writes its own means the
  // batch that it gives, even where that card happens to say the same.
  void overlay(const JobEvidence& evidence, const Card& input) {
    const Card& own = evidence.script_card;
    std::set<std::string> changed;
    const bool is_a_copy = std::ranges::all_of(input.fields, [&](const CardField& field) {
      return is_of_a_search(field) || own.text(field.key).has_value();
    });
    for (const CardField& field : own.fields) {
      const bool is_meant = input.text(field.key) != field.value ||
                            (!is_a_copy && identity_of(field) == info_of(kBatchSize).path);
      if (!is_of_a_search(field) && !is_blank(field.value) && is_meant) changed.insert(identity_of(field));
    }
    // A new layout that accounts for all devices leaves no room for the degrees that it does not name.
    const Workload said = describe_workload(own);
    const auto is_changed = [&](CardKey key) { return changed.contains(std::string(info_of(key).path)); };
    if (std::ranges::any_of(kDegrees, is_changed) &&
        said.parallel_devices() == (evidence.devices ? evidence.devices : said.devices)) {
      for (const CardKey key : kDegrees) {
        erase(key);
        changed.emplace(info_of(key).path);
      }
    }
    std::vector<CardField> fields = own.fields;
    std::erase_if(fields, [&](const CardField& field) { return !changed.contains(identity_of(field)); });
    put(fields);
  }

  // Makes the degrees and the devices agree, by changing the one that this trial has not stated.
  void settle(std::optional<double> devices) {
    if (replicas_ && !is_stated(kDpReplicate) && !is_stated(kDpShard)) set_replicas(*replicas_);
    Workload now = describe_workload(card_);
    const bool has_new_degrees =
        std::ranges::any_of(kDegrees, [this](CardKey key) { return is_stated(key); });
    const bool has_replicas = is_stated(kDpReplicate) || is_stated(kDpShard);
    if (!devices && !is_stated(kDevices) && has_new_degrees &&
        (has_replicas || !now.devices || now.parallel_devices() > now.devices))
      devices = now.parallel_devices();
    if (devices) set(kDevices, *devices);

    now = describe_workload(card_);
    if (!now.devices) return;
    if (now.devices_per_node > now.devices) set(kDevicesPerNode, *now.devices);
    const double replica = now.tp.value_or(1) * now.pp.value_or(1) * now.cp.value_or(1);
    if (!has_replicas && !now.degrees_fit(*now.devices) && std::fmod(*now.devices, replica) == 0)
      set_replicas(*now.devices / replica);
  }

  Card finish() && { return std::move(card_); }

 private:
  // In the place of the first field that they replace.
  void put(const std::vector<CardField>& fields) {
    for (const CardField& field : fields) {
      const std::string identity = identity_of(field);
      const auto is_replaced = [&](const CardField& old) { return identity_of(old) == identity; };
      const bool goes_on = contains(field.key, "[") && stated_.contains(identity);
      stated_.insert(identity);
      const auto place = std::ranges::find_if(card_.fields, is_replaced) - card_.fields.begin();
      if (!goes_on) std::erase_if(card_.fields, is_replaced);
      card_.fields.insert(goes_on ? card_.fields.end() : card_.fields.begin() + place, field);
    }
  }

  void set(CardKey key, const std::string& value) { put({{std::string(info_of(key).path), value}}); }
  void set(CardKey key, double count) { set(key, fmt::format("{:.0f}", count)); }

  void erase(CardKey key) {
    std::erase_if(card_.fields,
                  [key](const CardField& field) { return identity_of(field) == info_of(key).path; });
  }

  [[nodiscard]] bool is_stated(CardKey key) const { return stated_.contains(std::string(info_of(key).path)); }

  // A card that shards its weights goes on doing so.
  void set_replicas(double count) {
    const Workload now = describe_workload(card_);
    double shards = now.dp_shard.value_or(1);
    if (shards > 1 && (now.dp_replicate.value_or(1) == 1 || std::fmod(count, shards) != 0)) shards = count;
    set(kDpReplicate, count / shards);
    if (now.dp_shard) set(kDpShard, shards);
  }

  Card card_;
  std::set<std::string> stated_;  // by this trial
  std::optional<double> replicas_;
};

}  // namespace

Card trial_card(const Card& input, const Config& config, const Space& space, const JobEvidence& evidence) {
  Editor editor(input);
  for (const auto& [key, text] : settings_of(config, space)) editor.apply(key, text);
  editor.overlay(evidence, input);
  editor.settle(evidence.devices);
  return std::move(editor).finish();
}

}  // namespace lockstep::search
