#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "anonymize/key.h"
#include "anonymize/ledger.h"
#include "anonymize/rules.h"
#include "core/records.h"
#include "core/trace.h"

namespace lockstep::anonymize {

// Policy `public`. Each function takes what policy `internal` would store, returns what may be published in
// its place, and notes that in the ledger. For one thread at a time.
//
// Equal strings stay equal, different ones stay different and empty ones stay empty, which is all that the
// analysis asks of them. Records are built anew, field by field, so a field that is added later is left out
// until it is listed here.
class Redactor {
 public:
  Redactor(const Key& key, Rules rules);

  // Differs with the key and the rules, and tells neither.
  [[nodiscard]] const std::string& policy_id() const { return policy_id_; }
  [[nodiscard]] const Rules& rules() const { return rules_; }
  [[nodiscard]] Ledger& ledger() { return ledger_; }

  // A plain digest would confirm a guess of the file. Any thread may call these two.
  [[nodiscard]] std::string digest(std::string_view digest) const;
  // Since the Unix epoch. A time that is no date stays, since it would give the shift away.
  [[nodiscard]] Nanos time(Nanos instant) const;

  std::string run(const std::string& name);
  std::string file(const std::string& name);
  std::string host(const std::string& name);
  std::string job(const std::string& id);
  std::string device(const std::string& name);
  // Keeps only the kind of fault.
  std::string message(const std::string& text);
  uint64_t place(uint64_t hash);
  Group group(const Group& group);

  // Its events have to be counted from `origin` in place of its time base: profilers round that to a
  // quarter of a year, so times since then would give the date away.
  TraceInfo trace(const TraceInfo& trace, Nanos origin);
  RankRecord record(const RankRecord& record);

  // "host-3fa9c1d27b04" for the `kind` "host".
  std::string rename(Subject subject, std::string_view kind, const std::string& text);
  // The same, unless it is public text.
  std::string label(Subject subject, std::string_view kind, const std::string& text);

 private:
  std::string keep(Subject subject, const std::string& text, Fate fate = Fate::kKept);
  const std::string& event_name(EventKind kind, std::string_view class_word, const std::string& text);
  std::string numbered(Subject subject, std::string_view kind, const std::string& text);

  const Key& key_;
  Rules rules_;
  std::string policy_id_;
  Nanos shift_;
  Ledger ledger_;
  // All ranks run the same kernels, whose names are long.
  struct KnownName {
    EventKind kind;
    std::string class_word, pseudonym;
  };
  std::unordered_multimap<std::string, KnownName> known_names_;
};

}  // namespace lockstep::anonymize
