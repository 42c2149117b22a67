#include "stages/parse/kineto.h"

#include "core/text.h"
#include "stages/parse/classify.h"
#include "stages/parse/json_text.h"
#include "stages/parse/kineto_header.h"

namespace lockstep::parse {
namespace {

// Longer spans are the profiler's mistakes, and their sums could overflow.
constexpr Nanos kLongestSpan = 24h;
// An array that has shown no event by then is some other data.
constexpr int64_t kPatience = 100;

// Nothing for categories that overlay real work, such as gpu_user_annotation and cuda_sync.
std::optional<EventKind> kind_of(const RawEvent& event) {
  const std::string_view category = unquoted(event.category);
  if (category == "cpu_op" || category == "Operator") return EventKind::kOperator;
  if (category == "python_function") return EventKind::kPython;
  if (category.ends_with("_runtime") || category.ends_with("_driver") || category == "Runtime") {
    return EventKind::kLaunch;
  }
  if (category == "kernel" || category == "Kernel") return EventKind::kKernel;
  if (category == "gpu_memcpy" || category == "Memcpy") return EventKind::kMemcpy;
  if (category == "gpu_memset" || category == "Memset") return EventKind::kMemset;
  if (category == "user_annotation") return EventKind::kAnnotation;
  if (category == "mtia_ccp_events") {
    const std::string_view name = unquoted(event.name);
    if (!name.starts_with("event_")) return name == "dma_request" ? EventKind::kMemcpy : EventKind::kKernel;
  }
  return std::nullopt;
}

bool is_span(const RawEvent& event) { return event.phase == "\"X\""; }

bool on_device(EventKind kind) {
  return kind == EventKind::kKernel || kind == EventKind::kMemcpy || kind == EventKind::kMemset;
}

bool communicates(Role role) {
  return role == Role::kCommunication || role == Role::kCommEnqueue || role == Role::kCommOperator;
}

// The digits that open an argument's value.
std::string_view digits_of(std::string_view value) {
  return value.substr(0, std::ranges::find_if_not(value, is_digit) - value.begin());
}

}  // namespace

void KinetoHandler::on_key(std::string_view key) {
  if (is_one_of(key, {"traceEvents", "deviceProperties", "distributedInfo"})) looks_like_trace_ = true;
  if (looks_like_trace_) return;
  if (key == "nodes") throw OtherFormat{OtherFormat::kExecutionTrace};
  if (key == "pg_status" || key == "comm_lib_version") throw OtherFormat{OtherFormat::kFlightRecorder};
}

void KinetoHandler::on_member(std::string_view key, std::string_view json) {
  read_kineto_member(key, json, builder_.info());
}

bool KinetoHandler::needs_args(const RawEvent& event) {
  if (event.phase.empty() || event.category.empty() || event.name.empty()) return true;
  const std::optional<EventKind> kind = is_span(event) ? kind_of(event) : std::nullopt;
  if (!kind || kind == EventKind::kPython) return false;
  // In old traces annotations are operators too.
  return kind != EventKind::kOperator ||
         starts_with_any(unquoted(event.name), {"record_param_comms", "nccl:", "gloo:"});
}

bool KinetoHandler::on_event(const RawEvent& event) {
  if (!event.phase.empty()) looks_like_trace_ = true;
  if (++elements_ > kPatience && !looks_like_trace_) throw OtherFormat{};
  if (!is_span(event)) return true;

  const std::optional<EventKind> kind = kind_of(event);
  if (!kind) {
    if (unquoted(event.category) != "Trace") ++foreign_spans_;
    return true;
  }
  if (kind == EventKind::kPython && !python_frame_may_matter(unquoted(event.name))) return true;

  TraceInfo& info = builder_.info();
  const std::optional<Nanos> start = parse_microseconds(event.ts);
  const std::optional<Nanos> duration = parse_microseconds(event.dur);
  if (!start || !duration) return false;
  if (*duration < 0ns || *duration > kLongestSpan) {  // still open when the profiler stopped
    ++info.header.dropped_events;
    return true;
  }

  Event row{.start = *start,
            .duration = *duration,
            .name = builder_.intern_name(*kind, event.name),
            .track = track_of(event, on_device(*kind))};
  if (on_device(*kind) || kind == EventKind::kLaunch) {
    row.correlation = static_cast<uint32_t>(leading_integer(event.arg("correlation")).value_or(0));
  }
  if (const Role role = info.names[row.name.index()].role; communicates(role)) {
    row.args = call_args_.read(event, role, info);
    // `Rank` counts within the group, so only the world group's says who we are.
    if (rank_in_args_ == kNoRank && first_value(event.arg("Process Group Description")) == "\"default_pg\"") {
      const int64_t rank = leading_integer(event.arg("Rank")).value_or(-1);
      if (rank >= 0 && rank < kMaxRanks) rank_in_args_ = TraceRank::at(rank);
    }
  }
  builder_.add(row);
  return true;
}

TrackId KinetoHandler::track_of(const RawEvent& event, bool on_device) {
  if (on_device) {
    const std::string_view device = digits_of(event.arg("device"));
    const std::string_view stream = digits_of(event.arg("stream"));
    if (!device.empty() && !stream.empty()) return builder_.intern_track(device, stream);
  }
  return builder_.intern_track(unquoted(event.pid), unquoted(event.tid));
}

TraceInfo KinetoHandler::finish() && {
  TraceInfo info = std::move(builder_).finish();
  call_args_.resolve_groups(info);
  if (info.header.rank == kNoRank) info.header.rank = rank_in_args_;
  return info;
}

}  // namespace lockstep::parse
