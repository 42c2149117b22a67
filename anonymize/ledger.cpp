#include "anonymize/ledger.h"

#include <fmt/format.h>

#include <map>

#include "core/text.h"

namespace lockstep::anonymize {
namespace {

constexpr std::string_view kPurpose = "ledger";

// A field is its length in decimal, a colon and its bytes.
std::string take_field(std::string_view& rest) {
  const size_t colon = rest.find(':');
  const std::string_view field = rest.substr(colon + 1, parse_integer(rest.substr(0, colon)).value_or(0));
  rest.remove_prefix(colon + 1 + field.size());
  return std::string(field);
}

}  // namespace

void Ledger::note(Entry entry) {
  if (entry.text.empty()) return;
  if (const auto [noted, is_new] = entries_.insert(std::move(entry)); is_new) news_.push_back(&*noted);
}

std::string Ledger::summary() const {
  struct Counts {
    int64_t kept = 0, renamed = 0, dropped = 0;
  };
  std::map<Subject, Counts> rows;
  for (const Entry& entry : entries_) {
    if (entry.subject == Subject::kPlace) continue;
    Counts& counts = rows[entry.subject];
    ++(entry.is_kept() ? counts.kept : (entry.fate == Fate::kRenamed ? counts.renamed : counts.dropped));
  }
  constexpr std::string_view kRow = "{:<14}{:>8}{:>9}{:>9}\n";
  std::string table = fmt::format(kRow, "Distinct", "kept", "renamed", "dropped");
  for (const auto& [subject, counts] : rows)
    table += fmt::format(kRow, name_of(subject), counts.kept, counts.renamed, counts.dropped);
  return table + "Also dropped: every field that Lockstep does not read, and all text of logs.\n";
}

std::string seal_entries(const Key& key, std::span<const Entry* const> entries) {
  std::string plain;
  for (const Entry* entry : entries) {
    for (const std::string_view field : std::initializer_list<std::string_view>{
             name_of(entry->subject), name_of(entry->fate), entry->text, entry->pseudonym}) {
      plain.append(std::to_string(field.size())).append(1, ':').append(field);
    }
  }
  return key.seal(kPurpose, std::move(plain));
}

std::optional<std::vector<Entry>> unseal_entries(const Key& key, std::string_view sealed) {
  const std::optional<std::string> plain = key.unseal(kPurpose, sealed);
  if (!plain) return std::nullopt;
  std::vector<Entry> entries;
  for (std::string_view rest = *plain; contains(rest, ":");) {
    entries.push_back({from_name<Subject>(take_field(rest)).value_or(Subject::kLabel),
                       from_name<Fate>(take_field(rest)).value_or(Fate::kDropped), take_field(rest),
                       take_field(rest)});
  }
  return entries;
}

}  // namespace lockstep::anonymize
