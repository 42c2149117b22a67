#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/trace.h"

namespace lockstep::parse {

// What readers of all formats share: interns names and tracks, files events in their tables, sends full
// chunks to the sink, and keeps the header's totals.
class TraceBuilder {
 public:
  explicit TraceBuilder(EventSink& sink) : sink_(sink) {}

  // `token` is a JSON scalar. It is decoded and classified only the first time.
  NameId intern_name(EventKind kind, std::string_view token);
  TrackId intern_track(std::string_view process, std::string_view thread);

  // A row of `work_args`, or -1 if the amount is not known.
  int32_t intern_work(int64_t amount);
  void add(const Event& event);

  [[nodiscard]] TraceInfo& info() { return info_; }
  [[nodiscard]] TraceInfo finish() &&;

 private:
  EventSink& sink_;
  TraceInfo info_;
  PerTable<std::vector<Event>> pending_;
  std::deque<std::string> tokens_;  // owns the keys of names_
  std::array<std::unordered_map<std::string_view, NameId>, spellings(EventKind{}).size()> names_;
  std::unordered_map<std::string, TrackId> tracks_;
  std::unordered_map<int64_t, int32_t> work_;
  TrackId last_track_;  // events come in long runs on one track
};

}  // namespace lockstep::parse
