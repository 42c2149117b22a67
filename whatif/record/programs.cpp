#include "whatif/record/programs.h"

#include <map>

#include "whatif/record/coarsen.h"
#include "whatif/record/device_program.h"
#include "whatif/record/host_program.h"

namespace lockstep::whatif {
namespace {

using timeline::Step;

// Stretches of consecutive steps, so that ranks that began a step or two apart still have some in common.
std::vector<const Step*> sample_steps(std::span<const Step> steps, size_t most) {
  constexpr size_t kStretch = 4;
  std::vector<const Step*> inner;
  for (const Step& step : steps) {
    if (step.inner) inner.push_back(&step);
  }
  if (inner.size() <= most) return inner;
  const size_t stretches = std::max<size_t>(1, most / kStretch);
  const size_t length = most / stretches;
  const size_t spare = inner.size() - (stretches * length);
  std::vector<const Step*> sample;
  for (size_t i = 0; i < stretches; ++i) {
    const size_t first = (i * length) + (spare * ((2 * i) + 1) / (2 * stretches));
    std::ranges::copy(std::span(inner).subspan(first, length), std::back_inserter(sample));
  }
  return sample;
}

}  // namespace

std::vector<Program> build_programs(std::span<const Trace> captures, const timeline::Timeline& timeline,
                                    Sampling sampling) {
  const Interval all = captures.front().header.span;
  const Step whole{.host = all, .work = all};
  std::vector<const Step*> steps = sample_steps(timeline.steps, sampling.most_steps);
  if (timeline.steps.empty()) steps.push_back(&whole);

  std::vector<Program> programs;
  std::map<CaptureId, DeviceCapture> devices;
  for (const Step* step : steps) {
    const bool has_next =
        step != &whole && step != &timeline.steps.back() && step[1].capture == step->capture;
    const Nanos until = has_next ? step[1].host.begin : step->host.end + 1ns;
    Program program = timeline.on_device
                          ? devices.try_emplace(step->capture, captures[step->capture.index()], timeline)
                                .first->second.program_of(*step, until)
                          : host_program(captures[step->capture.index()], timeline, *step);
    programs.push_back(sampling.is_coarse ? coarsen(program) : std::move(program));
  }
  return programs;
}

void add_alignment(std::span<Program> programs, const timeline::Timeline& timeline,
                   const align::Alignment& alignment, size_t position) {
  for (Program& program : programs) {
    const auto step = std::ranges::find(timeline.steps, program.mark, &Step::host);
    const CaptureId capture = step == timeline.steps.end() ? CaptureId() : step->capture;
    if (step != timeline.steps.end()) program.step = step->id;
    program.start = alignment.clocks.of({capture, timeline.rank}).corrected(program.mark.begin);
    program.repeats = std::ranges::any_of(
        timeline.steps, [capture](const Step& one) { return one.capture == capture && !one.inner; });

    std::map<GroupKey, int32_t> rows;
    for (Part& part : program.parts) {
      const timeline::Call& call = timeline.calls[part.call];
      const align::CallTiming& timing = alignment.timings[position][part.call];
      part.wait = timing.wait;
      part.key = timing.key;
      part.size = call.size;
      part.group_size = call.group_size;
      part.peer = call.peer;
      part.op = call.op;
      part.left_early = !synchronizes(call.op) && timing.lead > call.span.length();

      const auto known = alignment.grouping.groups.find(alignment.grouping.of_calls[position][part.call]);
      if (known == alignment.grouping.groups.end()) continue;
      const Group& group = known->second.group;
      if (group.size > 0) part.group_size = group.size;
      if (group.members.empty()) continue;
      const auto [row, is_new] = rows.try_emplace(known->first, static_cast<int32_t>(rows.size()));
      if (is_new) program.groups.push_back(group.members);
      part.group = row->second;
    }
  }
}

}  // namespace lockstep::whatif
