#include "simulate/validate.h"

#include <fmt/core.h>

#include <algorithm>

#include "simulate/capture.h"
#include "simulate/layout.h"

namespace lockstep::simulate {
namespace {

// A layer's forward and backward pass take about 4.5 kB, and sizing a fault holds two copies of a capture.
constexpr double kMostLayerPasses = 1e6;

void require(bool holds, std::string_view message) {
  if (!holds) throw BadJob(std::string(message));
}

template <class Number>
void require_range(std::string_view what, Number value, Number least, Number most) {
  require(value >= least && value <= most,
          fmt::format("{} must be from {} to {}, not {}", what, least, most, value));
}

void validate_shape(const Job& job) {
  require_range("--tp", job.tensor, 1, 64);
  require_range("--pp", job.pipeline, 1, 128);
  require_range("--dp", job.data, 1, kMaxRanks);
  require_range("--tp x --pp x --dp", job.ranks(), 1, kMaxRanks);
  require_range("--ep", job.expert, 1, 64);
  require(job.data % job.expert == 0, "--ep must divide --dp, since experts are spread over replicas");
  require_range("--ranks-per-host", job.ranks_per_host, 1, 128);
  require_range("--layers", job.layers, 1, 256);
  require_range("--microbatches", job.microbatches, 1, 1024);
  require_range("--tokens", job.tokens, 256, 131'072);
  require_range("--steps", job.steps, 1, 10'000);
  require_range("--scale-up-gbps", job.scale_up_gbps, 1.0, 1e6);
  require_range("--scale-out-gbps", job.scale_out_gbps, 1.0, 1e6);
  require_range("--noise", job.noise, 0.0, 5.0);
  if (!job.serving) return;
  require(job.pipeline == 1 && job.expert == 1 && !job.overlap && !job.coalesced &&
              job.schedule != Schedule::kGPipe,
          "--serving takes --tp and --dp, and none of --pp, --ep, --schedule, --coalesced and --overlap");
  require(job.ranks_per_host % job.tensor == 0,
          "with --serving, --tp must divide --ranks-per-host: the custom all-reduce works within a host");
}

void validate_recording(const Job& job) {
  const Recording& recording = job.recording;
  require_range("--clock-skew", recording.clock_skew_ms, 0.0, 3.6e6);
  require_range("--clock-drift", recording.clock_drift_ppm, 0.0, 1000.0);
  require_range("--stagger", recording.stagger, 0, job.steps - 1);
  require_range("--lost-kernels", recording.lost_kernel_share, 0.0, 0.5);
  require_range("--captures", recording.captures, 1, 100);
  require(!recording.own_step_numbers || recording.stagger > 0, "--own-step-numbers needs --stagger");
  for (const int rank : recording.missing_ranks) require_range("a --missing rank", rank, 0, job.ranks() - 1);
  require(std::ssize(recording.missing_ranks) < job.ranks(), "--missing leaves no rank");

  const double passes = 1.0 * job.ranks() * Capture(job, 0).simulated().count() * job.layers *
                        (job.serving ? 1 : job.microbatches);
  require(
      passes <= kMostLayerPasses,
      fmt::format(
          "the job is too large to hold: ranks x (steps + stagger + 1) x microbatches x layers is {:.0f}, "
          "and the limit is {:.0f}",
          passes, kMostLayerPasses));
}

void validate_target(const Target& target, const Layout& layout) {
  const int last = target.numbers.back();
  switch (target.unit) {
    case Target::Unit::kRank: return require_range("a fault's rank", last, 0, layout.job().ranks() - 1);
    case Target::Unit::kHost: return require_range("a fault's host", last, 0, layout.hosts() - 1);
    case Target::Unit::kStage: return require_range("a fault's stage", last, 0, layout.job().pipeline - 1);
    case Target::Unit::kReplica: return require_range("a fault's replica", last, 0, layout.job().data - 1);
  }
}

void validate_fault(const Fault& fault, const Layout& layout) {
  const Job& job = layout.job();
  validate_target(fault.target, layout);
  require_range("a fault's size", fault.size, 0.001, 10.0);
  require_range("a fault's first step", fault.first_step.value, 0,
                Capture(job, job.recording.captures - 1).recorded_by_all().end.value - 1);
  const std::vector<Rank> ranks = layout.ranks_of(fault.target);
  const bool spares_some = std::ssize(ranks) < job.ranks();
  switch (fault.kind) {
    case FaultKind::kData: return require(!job.serving, "a serving job has no data loader to slow");
    case FaultKind::kNetwork:
      return require(
          std::ranges::any_of(ranks, [&](Rank rank) { return !layout.network_links(rank).empty(); }),
          "a network fault needs a rank that sends tensors over the network; choose another rank, or "
          "lower --ranks-per-host");
    case FaultKind::kFlap:
      require(ranks.size() == 1, "a flap takes one rank, as in flap:5:20%");
      return require(job.tensor > 1 || (job.data > 1 && !job.serving), "a flap needs a job with collectives");
    case FaultKind::kStage:
      return require(
          fault.target.unit == Target::Unit::kStage && spares_some,
          "a stage fault takes some of a pipeline's stages, as in --pp 4 --fault stage:stage=2:20%");
    case FaultKind::kImbalance:
      require(!job.serving,
              "serving replicas always have loads of their own, so imbalance is no fault there");
      return require(fault.target.unit == Target::Unit::kReplica && spares_some,
                     "imbalance takes some of the replicas, as in --dp 4 --fault imbalance:replica=1:20%");
    case FaultKind::kCompute:
    case FaultKind::kHost:
    case FaultKind::kPause: return;
  }
}

}  // namespace

void validate(const Job& job) {
  validate_shape(job);
  validate_recording(job);
  require(job.faults.size() <= 64, "a job takes at most 64 faults; one fault can name many ranks");
  const Layout layout(job);
  for (const Fault& fault : job.faults) validate_fault(fault, layout);
}

}  // namespace lockstep::simulate
