#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/card.h"
#include "core/records.h"
#include "core/trace.h"

namespace lockstep::anonymize {

// What may be stored. Everything read from a trace, a dump, a log or a card passes through apply() first. Any
// thread may call it.
class Policy {
 public:
  virtual ~Policy() = default;

  // Part of a shard's cache key, so that what one policy stored is never served under another.
  [[nodiscard]] virtual std::string id() const = 0;

  // Rewrites the dictionary. Events refer to it by number and were classified before, so no result changes.
  virtual void apply(TraceInfo& trace) const = 0;
  virtual void apply(RankRecord& record) const = 0;
  virtual void apply(JobLog& log) const = 0;
  virtual void apply(Card& card) const = 0;
};

// "internal" is for results that stay at the site. It keeps hosts and kernel names, and removes user names,
// e-mail addresses, home paths, and all of the environment but the communication library's settings.
// Throws UsageError for any other name: `public` needs a key, and is the Redactor's work.
std::unique_ptr<const Policy> make_policy(std::string_view name);

}  // namespace lockstep::anonymize
