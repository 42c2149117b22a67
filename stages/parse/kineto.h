#pragma once

#include <map>
#include <optional>
#include <vector>

#include "stages/parse/kineto_calls.h"
#include "stages/parse/raw_event.h"
#include "stages/parse/trace_builder.h"
#include "stages/parse/xla_layout.h"

namespace lockstep::parse {

// Thrown to stop reading as soon as a file turns out to be something else.
struct OtherFormat {
  enum Kind : uint8_t { kExecutionTrace, kSharedTrace, kOperationTimeline, kUnknown };
  Kind kind = kUnknown;
};

// PyTorch profiler traces, from 2021 on.
class KinetoHandler final : public ChromeTraceHandler {
 public:
  KinetoHandler(EventSink& sink, const Classifier& classifier)
      : classifier_(classifier), builder_(sink, classifier) {}

  void on_key(std::string_view key) override;
  void on_member(std::string_view key, std::string_view json) override;
  bool needs_args(const RawEvent& event) override;
  bool on_event(const RawEvent& event) override;

  // Spans whose category is not Kineto's, as in traces of other profilers.
  [[nodiscard]] int64_t foreign_spans() const { return foreign_spans_; }
  // Whether anything seen so far is particular to Kineto or to Chrome traces.
  [[nodiscard]] bool looks_like_trace() const { return looks_like_trace_; }
  // What a second pass needs, should the trace turn out to be XLA's.
  [[nodiscard]] const XlaLayout& xla_layout() const { return xla_layout_; }
  [[nodiscard]] TraceInfo finish() &&;

 private:
  // Nothing if the event is not kept.
  std::optional<EventKind> kept_kind_of(const RawEvent& event);
  NameId name_of_event(const RawEvent& event, EventKind kind);
  Event describe(const RawEvent& event, EventKind kind, Nanos start);
  void add(const Event& row);
  void open_span(const RawEvent& event, std::optional<Event> row);
  bool close_span(const RawEvent& event);
  TrackId track_of(const RawEvent& event, bool on_device);

  const Classifier& classifier_;
  TraceBuilder builder_;
  CallArgsReader call_args_;
  XlaLayout xla_layout_;
  std::vector<Event> held_;  // for repair_events()
  // Spans that are written as a "B" and an "E" event, with a gap for each that is not kept.
  std::map<XlaLayout::ThreadId, std::vector<std::optional<Event>>> open_spans_;
  StringBudget span_threads_ = StringBudget::for_tracks();
  size_t open_span_count_ = 0;
  TraceRank rank_in_args_ = kNoRank;
  int64_t elements_ = 0;
  int64_t foreign_spans_ = 0;
  int64_t kernels_ = 0;
  int64_t untimed_kernels_ = 0;  // of those
  bool looks_like_trace_ = false;
};

}  // namespace lockstep::parse
