#include "pipeline/sharing/shared_trace.h"

#include <fmt/format.h>

#include "core/algorithms.h"
#include "core/formats.h"
#include "pipeline/exports/lanes.h"
#include "pipeline/exports/trace_events.h"
#include "stages/parse/shared_json.h"

namespace lockstep::pipeline {
namespace {

using nlohmann::json;
using Thread = TraceEventFile::Thread;

// Rows are events of their own, so that a reader need not hold a table's text at once.
template <class Row>
void add_rows(TraceEventFile& file, std::string_view table, const std::vector<Row>& rows) {
  const std::string name = fmt::format("lockstep_{}", table);
  for (size_t i = 0; i < rows.size(); ++i) file.add_metadata(name, json{{"id", i}, {"row", rows[i]}}.dump());
}

// Where a viewer shows each of the `events`.
std::vector<Thread> place_events(TraceEventFile& file, const Trace& trace,
                                 std::span<const Event* const> events) {
  std::vector<size_t> order(events.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::tuple(events[i]->track, events[i]->start, -events[i]->duration);
  });

  std::vector<Thread> threads(events.size());
  std::map<std::string_view, int64_t> processes;
  int64_t threads_named = 0;
  for (const std::span<size_t> on_track : chunks_by(order, [&](size_t i) { return events[i]->track; })) {
    const Event& first = *events[on_track.front()];
    const Track& track = trace.tracks[first.track.index()];
    const bool on_device = runs_on_device(trace.name(first).kind);
    const auto [process, is_new] = processes.try_emplace(track.process, std::ssize(processes) + 1);
    if (is_new) file.name_process(process->second, (on_device ? "device " : "process ") + track.process);

    Lanes lanes(!on_device);
    const int64_t first_lane = threads_named + 1;
    for (const size_t i : on_track) {
      threads[i] = {process->second, first_lane + static_cast<int64_t>(lanes.place(events[i]->span()))};
      if (threads[i].tid <= threads_named) continue;
      threads_named = threads[i].tid;
      file.name_thread(threads[i], track.thread);
    }
  }
  return threads;
}

}  // namespace

void write_shared_trace(const std::filesystem::path& path, const Trace& trace) {
  TraceEventFile file(path, json{{"format", formats::kSharedTrace.tag()}, {"header", trace.header}}.dump());
  add_rows(file, "names", trace.names);
  add_rows(file, "tracks", trace.tracks);
  add_rows(file, "groups", trace.groups);
  add_rows(file, "call_args", trace.call_args);
  add_rows(file, "work_args", trace.work_args);

  // The order stays that of the shard, since it breaks ties in the analysis. Viewers sort.
  std::vector<const Event*> events;
  for (const std::vector<Event>& table : trace.events.values) {
    for (const Event& event : table) events.push_back(&event);
  }
  const std::vector<Thread> threads = place_events(file, trace, events);
  const std::vector<std::string> names =
      project(trace.names, [](const Name& name) { return json_string(name.text); });
  for (size_t i = 0; i < events.size(); ++i) {
    const Event& event = *events[i];
    file.add_slice(threads[i], name_of(trace.name(event).kind), names[event.name.index()], event.span(),
                   fmt::format(R"({{"name_id":{},"track_id":{},"args_id":{},"correlation":{}}})",
                               event.name.value, event.track.value, event.args, event.correlation));
  }
  file.finish();
}

void write_shared_dump(const std::filesystem::path& path, const RankRecord& record) {
  TraceEventFile(path, json{{"format", formats::kSharedDump.tag()}, {"record", record}}.dump()).finish();
}

}  // namespace lockstep::pipeline
