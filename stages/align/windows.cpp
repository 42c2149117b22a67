#include "stages/align/windows.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/algorithms.h"
#include "core/messages.h"
#include "core/threads.h"
#include "stages/align/shifts.h"

namespace lockstep::align {
namespace {

using timeline::Call;
using timeline::Timeline;

constexpr int64_t kCallsPerStretch = 24;
constexpr size_t kLeastGapsToAgree = 3;

// What the root has decided for one capture.
struct Window {
  ClockId id;
  int32_t step_shift = 0;
  // The steps that all ranks have, by their new numbers.
  int32_t first_step = 0;
  int32_t last_step = INT32_MAX;
  // If it is to be cut: the same moments on its own clock.
  Interval common;
  int32_t stretches = 0;
};

std::vector<Window> renumber_steps(std::span<const Rhythm> rhythms) {
  const std::vector<Placement> placements = place_rhythms(rhythms, find_step_shift);
  // The rank that began first keeps its numbers.
  std::map<size_t, double> least_shift;
  for (const Placement& placement : placements)
    least_shift[placement.part] = std::min(least_shift[placement.part], placement.shift.offset_ns);

  std::vector<Window> windows;
  std::map<CaptureId, std::pair<int32_t, int32_t>> common;
  for (size_t i = 0; i < rhythms.size(); ++i) {
    const Rhythm& rhythm = rhythms[i];
    const double shift = placements[i].shift.offset_ns - least_shift[placements[i].part];
    const bool fits = rhythm.steps.empty() ||
                      shift + std::ranges::max(rhythm.steps, {}, &StepId::number).number < INT32_MAX;
    const Window& window =
        windows.emplace_back(Window{.id = rhythm.id, .step_shift = fits ? static_cast<int32_t>(shift) : 0});
    auto& [first, last] = common.try_emplace(rhythm.id.capture, 0, INT32_MAX).first->second;
    if (!rhythm.whole || rhythm.steps.empty()) continue;
    first = std::max(first, rhythm.steps.front().number + window.step_shift);
    last = std::min(last, rhythm.steps.back().number + window.step_shift);
  }
  for (Window& window : windows) std::tie(window.first_step, window.last_step) = common.at(window.id.capture);
  return windows;
}

// Captures that are to be cut are first laid over one another; those that hold the same calls show by it how.
std::optional<Shift> find_any_time_shift(const Channel& reference, const Channel& other) {
  const Agreement in_order = agreement_at(reference, other, 0);
  const bool could_be_same = reference.calls == other.calls && in_order.gaps > 0;
  if (could_be_same && in_order.gaps >= kLeastGapsToAgree &&
      in_order.misfit_ns <= as_double(kEndResolution) / 8)
    return Shift{{in_order.offset_ns}, HUGE_VAL};
  const std::optional<Shift> found = find_time_shift(reference, other);
  return found || !could_be_same ? found : Shift{{in_order.offset_ns}, 0};
}

// Whether the two hold the same calls, so that order alone matches them.
bool are_in_step(const Rhythm& a, ClockLine a_shift, const Rhythm& b, ClockLine b_shift) {
  return std::ranges::all_of(a.channels, [&](const Channel& ours) {
    const auto theirs = std::ranges::find(b.channels, ours.id, &Channel::id);
    if (theirs == b.channels.end()) return true;
    if (ours.calls != theirs->calls) return false;
    const Agreement in_order = agreement_at(ours, *theirs, 0);
    const Nanos when = ours.beats.front().end;
    const double misplaced_ns = in_order.offset_ns + as_double(a_shift.at(when) - b_shift.at(when));
    return in_order.gaps == 0 || 2 * std::abs(misplaced_ns) * static_cast<double>(ours.beats.size()) <
                                     as_double(ours.beats.back().end - when);
  });
}

std::vector<Window> cut_into_stretches(std::span<const Rhythm> rhythms) {
  const std::vector<Placement> placements = place_rhythms(rhythms, find_any_time_shift);
  struct Part {
    Interval common{Nanos::min(), Nanos::max()};
    int64_t calls = 0;
    bool in_step = true;
  };
  std::map<size_t, Part> parts;
  for (size_t i = 0; i < rhythms.size(); ++i) {
    const auto& [first, shift] = placements[i];
    const Rhythm& rhythm = rhythms[i];
    Part& part = parts[first];
    if (!rhythm.whole && i != first) continue;
    part.common = {std::max(part.common.begin, rhythm.ends.begin + shift.at(rhythm.ends.begin)),
                   std::min(part.common.end, rhythm.ends.end + shift.at(rhythm.ends.end))};
    for (const Channel& channel : rhythm.channels) part.calls = std::max(part.calls, channel.calls);
    const size_t before = i > 0 && placements[i - 1].part == first ? i - 1 : first;
    for (const size_t other : {first, before}) {
      part.in_step = part.in_step && are_in_step(rhythm, shift, rhythms[other], placements[other].shift);
    }
  }

  std::vector<Window> windows;
  for (size_t i = 0; i < rhythms.size(); ++i) {
    const auto& [first, shift] = placements[i];
    const Part& part = parts.at(first);
    Window& window = windows.emplace_back(Window{.id = rhythms[i].id});
    if (part.in_step || part.common.length() <= 0ns) continue;
    const auto on_own_clock = [shift](Nanos time) { return time - shift.at(time - shift.at(time)); };
    // With room for the first and last ends, which differ a little between ranks.
    const Interval common =
        part.common.widened(std::min<Nanos>(kTimestampJitter, part.common.length() / part.calls / 4));
    window.common = {on_own_clock(common.begin), on_own_clock(common.end)};
    window.stretches = static_cast<int32_t>(1 + (part.calls / kCallsPerStretch));
  }
  return windows;
}

void adopt(std::span<const Window> windows, Timeline& timeline) {
  const auto window_of = [&](CaptureId capture) {
    const ClockId id{capture, timeline.rank};
    const auto found = std::ranges::lower_bound(windows, id, {}, &Window::id);
    return found != windows.end() && found->id == id ? *found : Window();
  };
  for (timeline::Step& step : timeline.steps) step.id.number += window_of(step.capture).step_shift;
  for (const std::span<Call> calls : chunks_by(timeline.calls, &Call::capture)) {
    const Window window = window_of(calls.front().capture);
    for (Call& call : calls) {
      if (call.step.valid()) call.step.number += window.step_shift;
      if (!timeline.steps.empty()) {
        call.observed = call.step.number >= window.first_step && call.step.number <= window.last_step;
      } else if (window.stretches > 0) {
        const double position = ratio(call.span.end - window.common.begin, window.common.length());
        call.observed = position >= 0 && position < 1;
        // A lost call has no end to be placed by, so it must not take a place in a stretch.
        call.stretch =
            call.timed ? static_cast<int32_t>(std::floor(std::clamp(position, -1.0, 1.0) * window.stretches))
                       : INT32_MIN;
      }
    }
  }
}

}  // namespace

void reconcile_windows(const Team& team, const Roster& roster, std::span<Timeline> timelines) {
  std::vector<std::vector<Rhythm>> by_timeline(timelines.size());
  parallel_for(timelines.size(), team.threads,
               [&](size_t i) { by_timeline[i] = rhythms_of(timelines[i], roster); });
  std::vector<Rhythm> rhythms;
  for (std::vector<Rhythm>& some : by_timeline) append(rhythms, std::move(some));
  rhythms = gather(team.exchange, std::move(rhythms));
  std::ranges::sort(rhythms, {}, &Rhythm::id);

  const bool has_steps =
      std::ranges::any_of(rhythms, [](const Rhythm& rhythm) { return !rhythm.steps.empty(); });
  const std::vector<Window> windows =
      broadcast(team.exchange, has_steps ? renumber_steps(rhythms) : cut_into_stretches(rhythms));
  for (Timeline& timeline : timelines) adopt(windows, timeline);
}

}  // namespace lockstep::align
