#include "live/counters/history.h"

#include <cmath>
#include <utility>

namespace lockstep::live {
namespace {

// A log dirties a page now and then; a checkpoint, this much between two samples.
constexpr double kBurstOfWriting = 64 << 10;
// After this long, a sample counts for 1/e in a mean.
constexpr Nanos kMemory = 1s;
// A flow becomes strained above the first share of time backed up, and stays so down to the second.
constexpr double kStrainBegins = 0.2;
constexpr double kStrainEnds = 0.1;

// A counter falls when the agent or a driver starts again.
double growth(int64_t before, int64_t after) {
  return std::max(0.0, static_cast<double>(after) - static_cast<double>(before));
}
double growth(Nanos before, Nanos after) { return growth(before.count(), after.count()) / 1e9; }

// Moves a mean towards a value that has held for `span`.
auto blender(Nanos span) {
  return [weight = -std::expm1(-ratio(span, kMemory))](double& mean, double value) {
    mean += weight * (value - mean);
  };
}

void advance(Flow& flow, const Connection& next, Nanos span) {
  const Connection& last = flow.latest;
  const double time = seconds(span);
  // Glances are few and may be unlucky, but the kernel's busy time is exact.
  const double backed_up =
      std::min({growth(last.backed_up, next.backed_up), growth(last.busy, next.busy), time});
  const auto blend = blender(span);
  blend(flow.sent_rate, growth(last.sent_bytes, next.sent_bytes) / time);
  blend(flow.retransmit_rate, growth(last.retransmits, next.retransmits) / time);
  blend(flow.backed_up_share, backed_up / time);
  // These are taken at different moments and then compared, so they need more samples.
  const auto blend_slowly = blender(span / 3);
  blend_slowly(flow.queued_bytes, static_cast<double>(next.queued_bytes));
  blend_slowly(flow.flying_bytes, static_cast<double>(next.flying_bytes));
  blend_slowly(flow.unread_bytes, static_cast<double>(next.unread_bytes));
  if (flow.backed_up_share < kStrainEnds) flow.strained_for = {};
  // One stall, as for a lost packet, is no slow path: data has to trickle.
  if (flow.backed_up_share >= kStrainBegins && backed_up > 0 && next.sent_bytes > last.sent_bytes)
    flow.strained_for += span;
}

// A new entry, in the place of the one seen longest ago if there is no room.
template <class Entry>
void admit(std::vector<Entry>& entries, size_t most, Entry entry) {
  if (entries.size() < most) {
    entries.push_back(std::move(entry));
  } else {
    *std::ranges::min_element(entries, {}, &Entry::seen) = std::move(entry);
  }
}

}  // namespace

void History::add(Nanos now, const Sample& sample, Nanos in_calls) {
  if (std::exchange(is_started_, true)) {
    const Nanos span = std::max(now - heard_, Nanos{});
    heard_ += span;
    add_process(span, sample, in_calls);
  } else {
    heard_ = now;
  }
  in_calls_ = in_calls;
  latest_ = {.state = sample.state,
             .cpu = sample.cpu,
             .run_queue = sample.run_queue,
             .voluntary_switches = sample.voluntary_switches,
             .involuntary_switches = sample.involuntary_switches,
             .written_bytes = sample.written_bytes,
             .device = sample.device ? sample.device : latest_.device};
  if (sample.network) add_network(*sample.network);
}

void History::add_process(Nanos span, const Sample& sample, Nanos in_calls) {
  const double written = growth(latest_.written_bytes, sample.written_bytes);
  if (written >= kBurstOfWriting) wrote_ = heard_;
  total_.elapsed += seconds(span);
  total_.cpu += growth(latest_.cpu, sample.cpu);
  total_.run_queue += growth(latest_.run_queue, sample.run_queue);
  if (sample.state == ProcessState::kInDiskWait) total_.disk_wait += seconds(span);
  total_.in_calls += growth(in_calls_, in_calls);
  total_.voluntary_switches += growth(latest_.voluntary_switches, sample.voluntary_switches);
  total_.involuntary_switches += growth(latest_.involuntary_switches, sample.involuntary_switches);
  total_.written_bytes += written;

  for (size_t i = 0; i < kSteps.size(); ++i) {
    Marks& marks = marks_[i];
    if (total_.elapsed - marks.totals[marks.newest].elapsed < kSteps[i]) continue;
    marks.newest = (marks.newest + 1) % kMarks;
    marks.totals[marks.newest] = total_;
  }
}

void History::add_network(const Network& network) {
  // Reports that were held up arrive together. The next one's counters include this one's.
  constexpr Nanos kShortestSpan = 20ms;
  const Nanos span = heard_ - network_heard_;
  if (retransmits_ && span < kShortestSpan) return;
  network_heard_ = heard_;

  const double retransmits = growth(retransmits_.value_or(network.retransmits), network.retransmits);
  retransmits_ = network.retransmits;
  total_.retransmits += retransmits;
  for (const Connection& connection : network.connections) {
    if (retransmits > 0 && connection.queued_bytes > 0) retransmitted_ = heard_;
    const auto flow =
        std::ranges::find(flows_, connection.id, [](const Flow& known) { return known.latest.id; });
    if (flow == flows_.end()) {
      admit(flows_, Network::kMostConnections, {.latest = connection, .seen = heard_});
    } else if (flow->seen < heard_) {
      advance(*flow, connection, span);
      flow->latest = connection;
      flow->seen = heard_;
    }
  }
  for (const Port& port : network.ports) add_port(port);
}

void History::add_port(const Port& port) {
  const auto load =
      std::ranges::find_if(ports_, [&](const PortLoad& known) { return known.latest.name == port.name; });
  if (load == ports_.end()) {
    admit(ports_, Network::kMostPorts, {.latest = port, .seen = heard_, .was_up = port.is_up});
    return;
  }
  if (load->seen == heard_) return;

  const Port last = std::exchange(load->latest, port);
  const Nanos span = heard_ - std::exchange(load->seen, heard_);
  const double errors = growth(last.errors, port.errors);
  const double waits = growth(last.transmit_waits, port.transmit_waits);
  const double bytes =
      std::max(growth(last.sent_bytes, port.sent_bytes), growth(last.received_bytes, port.received_bytes));
  const auto blend = blender(span);
  blend(load->byte_rate, bytes / seconds(span));
  blend(load->error_rate, errors / seconds(span));
  blend(load->wait_rate, waits / seconds(span));
  // What follows an idle time has not lasted for all of it.
  const Nanos lasted = std::min(span, kMemory);
  load->erring_for = errors > 0 ? load->erring_for + lasted : Nanos{};
  load->waiting_for = waits > 0 ? load->waiting_for + lasted : Nanos{};
  load->was_up |= port.is_up;
  total_.port_errors += errors;
  if (errors > 0 || port.link_downs > last.link_downs) port_failed_ = heard_;
}

Usage History::usage(Nanos span) const {
  const double from = total_.elapsed - seconds(span);
  const Usage* start = marks_.front().totals.data();
  for (const Marks& marks : marks_) {
    for (const Usage& mark : marks.totals) {
      if (std::abs(mark.elapsed - from) < std::abs(start->elapsed - from)) start = &mark;
    }
  }
  Usage usage = total_;
  for (const auto figure : {&Usage::elapsed, &Usage::cpu, &Usage::run_queue, &Usage::disk_wait,
                            &Usage::in_calls, &Usage::voluntary_switches, &Usage::involuntary_switches,
                            &Usage::written_bytes, &Usage::retransmits, &Usage::port_errors})
    usage.*figure -= start->*figure;
  return usage;
}

}  // namespace lockstep::live
