#include "anonymize/public_card.h"

#include <fmt/format.h>

#include <set>

#include "anonymize/card_scrubber.h"
#include "anonymize/public_names.h"
#include "anonymize/public_script.h"
#include "core/algorithms.h"
#include "core/card_values.h"
#include "core/spellings.h"
#include "core/text.h"
#include "core/workload.h"

namespace lockstep::anonymize {
namespace {

using enum CardKey;

class CardBuilder {
 public:
  CardBuilder(const Card& card, Redactor& redactor)
      : values_(card), workload_(describe_workload(card)), redactor_(redactor) {}

  std::vector<CardField> fields_of(const CardKeyInfo& info) {
    const std::string path(info.path);
    switch (info.type) {
      case CardType::kRates: return rates(path);
      case CardType::kList: return items(info);
      case CardType::kMapping: return settings(info);
      default: break;
    }
    std::string value = values_.text(info.key).empty() ? "" : scalar(info);
    if (value.empty()) return {};
    return {{path, std::move(value)}};
  }

 private:
  std::string word(std::string_view kind, std::string_view text) {
    if (is_public_text(text)) return std::string(text);
    return redactor_.rename(Subject::kCard, kind, std::string(text));
  }

  // Empty to leave it out.
  std::string scalar(const CardKeyInfo& info) {
    const std::string_view text = values_.text(info.key);
    switch (info.key) {
      case kDescription:
      case kHfUrl:
      case kTraceUrl:
      case kContributor:
      case kContact:
      case kRunScript:
      case kTraceDir: return {};
      case kPhase:
        if (workload_.phase == WorkPhase::kUnknown) return {};
        return workload_.phase == WorkPhase::kTraining ? "training" : "inference";
      case kModelFamily: return word("model", workload_.model);
      case kPrecision: return word("precision", workload_.precision);
      case kDevice: return word("device", workload_.device);
      case kFramework: return word("framework", workload_.framework);
      case kLibrary: return word("library", workload_.library);
      case kBatchSizeScope:
        return normal_batch_scope(text).empty() ? word("scope", text) : std::string(normal_batch_scope(text));
      default: break;
    }
    if (info.type == CardType::kText) return word("text", text);
    if (info.type == CardType::kFlag) return parse_flag(text) ? fmt::to_string(*parse_flag(text)) : "";
    const std::optional<double> number = values_.number(info.key);
    return number ? fmt::to_string(*number) : "";
  }

  [[nodiscard]] std::vector<CardField> rates(const std::string& path) const {
    const auto gigabits = [](Workload::Number rate) {
      return rate ? fmt::to_string(*rate * 8 / 1e9) : "N/A";
    };
    if (!workload_.scale_out_bytes_per_second && !workload_.scale_up_bytes_per_second) return {};
    return {{path + "[0]", gigabits(workload_.scale_out_bytes_per_second)},
            {path + "[1]", gigabits(workload_.scale_up_bytes_per_second)}};
  }

  std::vector<CardField> items(const CardKeyInfo& info) {
    std::vector<CardField> fields;
    for (const std::string& item : values_.items(info.key)) {
      fields.push_back({fmt::format("{}[{}]", info.path, fields.size()),
                        word("text", info.key == kTraces ? normal_trace_type(item) : item)});
    }
    return fields;
  }

  // Of a mapping, or of a list of NAME=value.
  [[nodiscard]] std::vector<CardField> settings(const CardKeyInfo& info) const {
    std::vector<CardField> fields;
    for (const CardField& field : values_.fields(info.key)) {
      const std::string both =
          field.key.starts_with('.') ? field.key.substr(1) + '=' + field.value : field.value;
      const std::string name = both.substr(0, both.find('='));
      const std::string value = both.substr(std::min(both.size(), name.size() + 1));
      if (is_public_setting(name, value) && !contains_any(name, {".", "["}))
        fields.push_back({fmt::format("{}.{}", info.path, name), value});
    }
    return fields;
  }

  CardValues values_;
  Workload workload_;
  Redactor& redactor_;
};

std::vector<CardField> credit_of(const Card& card, const Rules& rules) {
  if (!rules.keeps_credit) return rules.credit;
  const CardValues values(card);
  std::vector<CardField> credit;
  for (const CardKey key : {kContributor, kContact}) {
    const std::string names = fmt::to_string(fmt::join(project(values.fields(key), &CardField::value), ", "));
    if (!is_blank(names)) credit.push_back({std::string(info_of(key).path), names});
  }
  return credit;
}

// The key that the field is read as, or else its own.
std::string proper_path(const CardField& field) {
  const std::optional<CardKeyMatch> match = match_card_key(field.key);
  return match ? fmt::format("{}{}", info_of(match->key).path, match->rest) : field.key;
}

}  // namespace

Card public_card(const Card& card, Redactor& redactor) {
  if (card.fields.empty()) return {};
  const Rules& rules = redactor.rules();
  Ledger& ledger = redactor.ledger();
  const Scrubber people = scrubber_for(card);
  for (const std::string& user : people.users()) ledger.note({Subject::kUser, Fate::kDropped, user});

  Card internal = card;
  scrub_card(internal);
  const auto is_among = [](const Rules::Selection& selection, const CardField& field) {
    return selection.has_card_key(field.key) || selection.has_card_key(proper_path(field));
  };
  std::erase_if(internal.fields, [&](const CardField& field) { return is_among(rules.drop, field); });

  Card result;
  std::set<std::string> paths;
  const auto add = [&](const CardField& field, Subject subject, Fate fate) {
    if (!paths.insert(field.key).second) return;
    result.fields.push_back(field);
    ledger.note({subject, fate, field.key + ": " + field.value});
  };
  add({"version", "1"}, Subject::kCard, Fate::kKept);
  for (const CardField& field : credit_of(card, rules)) {
    if (!is_among(rules.drop, field)) add(field, Subject::kCredit, Fate::kKeptOnRequest);
  }
  for (const CardField& field : internal.fields) {
    if (is_among(rules.keep, field))
      add({proper_path(field), field.value}, Subject::kCard, Fate::kKeptOnRequest);
  }
  CardBuilder builder(internal, redactor);
  for (const CardKeyInfo& info : card_keys()) {
    if (paths.contains(std::string(info.path))) continue;
    for (const CardField& field : builder.fields_of(info)) add(field, Subject::kCard, Fate::kKept);
  }
  for (const CardField& field : card.fields) {
    if (!paths.contains(proper_path(field))) ledger.note({Subject::kCard, Fate::kDropped, field.value});
  }
  return result;
}

}  // namespace lockstep::anonymize
