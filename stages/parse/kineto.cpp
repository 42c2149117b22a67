#include "stages/parse/kineto.h"

#include <fmt/core.h>

#include <utility>

#include "core/text.h"
#include "stages/parse/classify.h"
#include "stages/parse/json_text.h"
#include "stages/parse/kineto_header.h"
#include "stages/parse/operation_timeline.h"
#include "stages/parse/repairs.h"
#include "stages/parse/shared_files.h"

namespace lockstep::parse {
namespace {

// An array that has shown no event by then is some other data.
constexpr int64_t kPatience = 100;

// It has one name for all directions, and its own names for its arguments.
bool is_mtia_copy(const RawEvent& event) { return event.name == "\"dma_request\""; }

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
    if (is_mtia_copy(event)) return EventKind::kMemcpy;
    if (!unquoted(event.name).starts_with("event_")) return EventKind::kKernel;
  }
  return std::nullopt;
}

bool opens_span(const RawEvent& event) { return event.phase == "\"X\"" || event.phase == "\"B\""; }

// The digits that open an argument's value.
std::string_view digits_of(std::string_view value) {
  return value.substr(0, std::ranges::find_if_not(value, is_digit) - value.begin());
}

// Of the numbers in the array that opens `text`; 0 if there is no such array.
int64_t product_of(std::string_view text) {
  if (!text.starts_with('[')) return 0;
  int64_t product = 1;
  int64_t number = 0;
  for (const char c : text.substr(1)) {
    if (is_digit(c)) {
      if (__builtin_mul_overflow(number, 10, &number) || __builtin_add_overflow(number, c - '0', &number))
        return 0;
    } else if (c == ',' || c == ']') {
      if (__builtin_mul_overflow(product, std::exchange(number, 0), &product)) return 0;
      if (c == ']') return product;
    } else if (!is_space(c)) {
      return 0;
    }
  }
  return 0;
}

// The last two operands of a matrix product are [..., m, k] and [..., k, n]; it takes m k n multiplications.
int64_t multiplications_of(std::string_view shapes) {
  std::string_view left;
  std::string_view right;
  shapes = first_value(shapes);
  for (size_t at = shapes.find('[', 1); at != std::string_view::npos; at = shapes.find('[', at + 1)) {
    const std::string_view shape = shapes.substr(at, shapes.find_first_of("[]", at + 1) + 1 - at);
    if (contains(shape, ",")) left = std::exchange(right, shape);
  }
  if (left.empty()) return 0;
  const int64_t columns = leading_integer(trim(right.substr(right.rfind(',') + 1))).value_or(0);
  int64_t product = 0;
  return __builtin_mul_overflow(product_of(left), columns, &product) ? 0 : product;
}

WorkArgs device_work_of(const RawEvent& event, const Name& name) {
  WorkArgs work;
  if (name.kind == EventKind::kKernel) {
    work.amount = product_of(event.arg("grid"));
    work.sm_coverage = sm_coverage_of(event);
  }
  if (name.kind != EventKind::kKernel || name.copy == CopyKind::kKernel) {
    work.bytes =
        std::max<int64_t>(0, leading_integer(event.arg(is_mtia_copy(event) ? "size" : "bytes")).value_or(0));
  }
  return work;
}

}  // namespace

void KinetoHandler::on_key(std::string_view key) {
  if (is_one_of(key, {"traceEvents", "deviceProperties", "distributedInfo"})) looks_like_trace_ = true;
  if (looks_like_trace_) return;
  if (key == "nodes") throw OtherFormat{OtherFormat::kExecutionTrace};
}

void KinetoHandler::on_member(std::string_view key, std::string_view json) {
  if (elements_ == 0 && is_shared_trace_block(key, json)) throw OtherFormat{OtherFormat::kSharedTrace};
  read_kineto_member(key, json, builder_.info());
}

bool KinetoHandler::needs_args(const RawEvent& event) {
  if (event.phase.empty() || event.category.empty() || event.name.empty() || event.phase == "\"M\"")
    return true;
  const std::optional<EventKind> kind = opens_span(event) ? kind_of(event) : std::nullopt;
  if (!kind) return event.category == event.name;  // as in an operation timeline
  if (kind == EventKind::kPython) return false;
  return kind != EventKind::kOperator || operator_args_may_matter(unquoted(event.name));
}

bool KinetoHandler::on_event(const RawEvent& event) {
  if (!event.phase.empty()) looks_like_trace_ = true;
  if (++elements_ > kPatience && !looks_like_trace_) throw OtherFormat{};
  if (!opens_span(event)) {
    if (elements_ == 1 && event.name == "\"lockstep_names\"") throw OtherFormat{OtherFormat::kSharedTrace};
    if (event.phase == "\"M\"") xla_layout_.note_metadata(event);
    return event.phase != "\"E\"" || close_span(event);
  }

  const std::optional<EventKind> kind = kept_kind_of(event);
  Nanos start{};
  const bool has_start = kind && read_microseconds(event.ts, start);
  if (event.phase == "\"B\"") {
    open_span(event, has_start ? std::optional(describe(event, *kind, start)) : std::nullopt);
    return !kind || has_start;
  }
  if (!kind) return true;
  Nanos duration{};
  if (!has_start || !read_microseconds(event.dur, duration)) return false;
  Event row = describe(event, *kind, start);
  row.duration = duration;
  add(row);
  return true;
}

std::optional<EventKind> KinetoHandler::kept_kind_of(const RawEvent& event) {
  const std::optional<EventKind> kind = kind_of(event);
  if (!kind && unquoted(event.category) != "Trace") {
    if (is_timeline_operation(event) && builder_.info().names.empty())
      throw OtherFormat{OtherFormat::kOperationTimeline};
    ++foreign_spans_;
    xla_layout_.note_span(event);
  }
  if (kind == EventKind::kPython && !classifier_.python_frame_may_matter(unquoted(event.name)))
    return std::nullopt;
  return kind;
}

void KinetoHandler::open_span(const RawEvent& event, std::optional<Event> row) {
  if (++open_span_count_ > kMostOpenSpans) {
    throw OverLimit(
        fmt::format("more than the limit of {} spans have begun and not ended. Record the trace again, with "
                    "complete events.",
                    kMostOpenSpans));
  }
  const auto [thread, is_new] = open_spans_.try_emplace(thread_of(event));
  if (is_new) span_threads_.add(event.pid.size() + event.tid.size());
  thread->second.push_back(row);
}

bool KinetoHandler::close_span(const RawEvent& event) {
  const auto thread = open_spans_.find(thread_of(event));
  if (thread == open_spans_.end() || thread->second.empty()) return true;  // it began before the capture
  std::vector<std::optional<Event>>& open = thread->second;
  --open_span_count_;
  std::optional<Event> row = open.back();
  open.pop_back();
  const std::optional<Nanos> end = parse_microseconds(event.ts);
  if (!row || !end) return !row;
  row->duration = *end - row->start;
  add(*row);
  return true;
}

void KinetoHandler::add(const Event& row) {
  TraceInfo& info = builder_.info();
  const bool is_kernel = info.names[row.name.index()].kind == EventKind::kKernel;
  kernels_ += is_kernel ? 1 : 0;
  if (!is_plausible_duration(row.duration)) {
    ++info.header.dropped_events;
    untimed_kernels_ += is_kernel ? 1 : 0;
  } else if (may_need_repair(row, info.names[row.name.index()])) {
    held_.push_back(row);
  } else {
    builder_.add(row);
  }
}

NameId KinetoHandler::name_of_event(const RawEvent& event, EventKind kind) {
  const std::string_view direction = is_mtia_copy(event) ? unquoted(first_value(event.arg("direction"))) : "";
  return direction.empty() ? builder_.intern_name(kind, event.name)
                           : builder_.intern_text(kind, fmt::format("dma_request {}", direction));
}

Event KinetoHandler::describe(const RawEvent& event, EventKind kind, Nanos start) {
  TraceInfo& info = builder_.info();
  Event row{
      .start = start, .name = name_of_event(event, kind), .track = track_of(event, runs_on_device(kind))};
  if (runs_on_device(kind) || kind == EventKind::kLaunch) {
    row.correlation = static_cast<uint32_t>(leading_integer(event.arg("correlation")).value_or(0));
  }
  const Name& name = info.names[row.name.index()];
  if (const Role role = name.role; communicates(role)) {
    if (kind == EventKind::kPython ||
        (kind == EventKind::kOperator && !operator_args_may_matter(unquoted(event.name))))
      return row;
    row.args = call_args_.read(event, role, info);
    // `Rank` counts within the group, so only the world group's says who we are.
    if (rank_in_args_ == kNoRank && first_value(event.arg("Process Group Description")) == "\"default_pg\"") {
      const int64_t rank = leading_integer(event.arg("Rank")).value_or(-1);
      if (rank >= 0 && rank < kMaxRanks) rank_in_args_ = TraceRank::at(rank);
    }
  } else if (runs_on_device(kind)) {
    row.args = builder_.intern_work(device_work_of(event, name));
  } else if (role == Role::kMatrixProduct) {
    row.args = builder_.intern_work({.amount = multiplications_of(event.arg("Input Dims"))});
  }
  return row;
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
  for (const auto& [thread, open] : open_spans_)
    builder_.info().header.dropped_events +=
        std::ssize(open) - std::ranges::count_if(open, std::logical_not());
  repair_events(held_, builder_.info());
  note_untimed_kernels(untimed_kernels_, kernels_, builder_.info().header);
  for (const Event& event : held_) builder_.add(event);
  TraceInfo info = std::move(builder_).finish();
  call_args_.resolve_groups(info);
  if (info.header.rank == kNoRank) info.header.rank = rank_in_args_;
  return info;
}

}  // namespace lockstep::parse
