#include "whatif/record/program_writer.h"

namespace lockstep::whatif {

ProgramWriter::ProgramWriter(const timeline::Timeline& timeline, const timeline::Step& step,
                             bool leaves_out_unseen)
    : timeline_(timeline),
      leaves_out_unseen_(leaves_out_unseen),
      program_{.rank = timeline.rank,
               .step = step.id,
               .mark = step.host,
               .work = step.work,
               .on_device = timeline.on_device} {
  const Nanos begin = step.host.begin;
  host_ = add({}, {begin, begin}, {{begin, kHostStream, true}});
}

ProgramWriter::Cause ProgramWriter::add(Node node, Interval span, const Causes& causes) {
  const auto index = static_cast<uint32_t>(program_.nodes.size());
  for (const Cause& cause : causes) {
    program_.dependencies.push_back({cause.node, cause.of_earlier_step});
    if (!cause.of_earlier_step) continue;
    if (cause.node >= program_.earlier_ends.size()) program_.earlier_ends.resize(cause.node + 1);
    program_.earlier_ends[cause.node] = cause.end - program_.mark.begin;
  }
  node.dependencies_end = static_cast<uint32_t>(program_.dependencies.size());
  node.segment = static_cast<uint32_t>(program_.parts.size());
  node.delay = span.begin - last_end(causes);
  if (leaves_out_unseen_ && node.delay > 0ns)
    node.delay -= timeline_.unseen.length_within({span.begin - node.delay, span.begin});
  node.duration = node.activity == Activity::kTransfer ? 0ns : span.length();
  if (node.stream >= last_on_stream_.size()) last_on_stream_.resize(node.stream + 1);
  last_on_stream_[node.stream] = index;
  program_.nodes.push_back(node);
  return {span.end, index};
}

ProgramWriter::Cause ProgramWriter::add_call(Node node, const timeline::Call& call, const Causes& causes) {
  node.activity = Activity::kTransfer;
  const Cause added = add(node, call.span, causes);
  program_.parts.push_back(
      {.span = call.span, .call = static_cast<uint32_t>(&call - timeline_.calls.data())});
  return added;
}

void ProgramWriter::add_host_work(Activity activity, Nanos duration) {
  if (duration <= 0ns) return;
  program_.dependencies.push_back({host_.node});
  host_ = {host_.end + duration, static_cast<uint32_t>(program_.nodes.size())};
  last_on_stream_[kHostStream] = host_.node;
  program_.nodes.push_back({.duration = duration,
                            .dependencies_end = static_cast<uint32_t>(program_.dependencies.size()),
                            .segment = static_cast<uint32_t>(program_.parts.size()),
                            .activity = activity});
}

void ProgramWriter::run_host_until(Nanos time) {
  if (time <= host_.end) return;
  add_host_work(Activity::kLoader, timeline_.loading.length_within({host_.end, time}));
  add_host_work(timeline_.on_device ? Activity::kHost : Activity::kCompute, time - host_.end);
}

void ProgramWriter::block_host_until(Nanos time, Causes causes) {
  if (time <= host_.end && causes.empty()) return;
  time = std::max(time, host_.end);
  if (causes.empty()) host_.end = time;
  causes.push_back(host_);
  host_ = add({}, {time, time}, causes);
}

Program ProgramWriter::finish() && {
  program_.earlier_ends.resize(std::max(program_.earlier_ends.size(), last_on_stream_.size()));
  for (Dependency& dependency : program_.dependencies) {
    if (!dependency.of_earlier_step) continue;
    // A stream that this step does not use stands for the step's start.
    const bool is_used = dependency.node < last_on_stream_.size() && last_on_stream_[dependency.node];
    dependency.node = is_used ? *last_on_stream_[dependency.node] : 0;
  }
  return std::move(program_);
}

}  // namespace lockstep::whatif
