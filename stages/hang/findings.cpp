#include "stages/hang/findings.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "stages/diagnose/wording.h"
#include "stages/hang/sentences.h"

namespace lockstep::hang {
namespace {

using Json = nlohmann::ordered_json;
using Node = WaitGraph::Node;

constexpr Node kNowhere = SIZE_MAX;
constexpr size_t kListed = 16;  // origins, sides and links of a chain, in the evidence
// So that the sum over the largest job cannot overflow.
constexpr Nanos kMostLost = Nanos::max() / 2;

// Confidence is not a calibrated probability. It orders findings by how directly the records show them.
struct Reading {
  Cause cause;
  Layer layer;
  double confidence;
  std::string_view next_step;
};

constexpr std::string_view kCollectDumps =
    "Collect Flight Recorder dumps from every rank: "
    "set TORCH_NCCL_DUMP_ON_TIMEOUT=1 and TORCH_FR_BUFFER_SIZE=2000.";
constexpr std::string_view kOrderCalls =
    "Make every rank issue these calls in one order, or put sends and receives in one batch_isend_irecv.";
constexpr std::string_view kDumpAgain =
    "The dumps cannot show how long this has lasted, so dump again to see that nothing has moved. ";

Reading reading_of(OriginKind kind) {
  switch (kind) {
    case OriginKind::kMismatch:
      return {Cause::kMismatch, Layer::kApplication, 0.95,
              "Compare the stack frames of this call on both sides, "
              "and look for a branch or a shape that depends on the rank or its data."};
    case OriginKind::kIdle:
      return {Cause::kNotEntered, Layer::kApplication, 0.9,
              "Take the rank's Python stack (py-spy dump), "
              "and look for a blocked loader, a held lock or a branch that skips the call."};
    case OriginKind::kUnstarted:
      return {Cause::kNotEntered, Layer::kDevice, 0.85,
              "Look for a kernel that never ends on that device, and for Xid errors in the host's dmesg."};
    case OriginKind::kLeftBehind:
      return {Cause::kStalled, Layer::kDevice, 0.85,
              "Look for a CUDA error in the rank's output and for Xid errors in its host's dmesg; "
              "then check its link."};
    case OriginKind::kSilent:
      return {Cause::kSilent, Layer::kHost, 0.75,
              "Check whether the process is alive, "
              "and look for a crash or an out-of-memory kill on its host."};
    case OriginKind::kCycle: return {Cause::kDeadlock, Layer::kApplication, 0.9, kOrderCalls};
    case OriginKind::kOneWay: return {Cause::kDeadlock, Layer::kApplication, 0.7, kOrderCalls};
    case OriginKind::kFrozen:
      return {Cause::kStalled, Layer::kLibrary, 0.5,
              "Take the rank's native stack (py-spy dump --native), "
              "and look for a CUDA call that does not return."};
    case OriginKind::kInFlight:
      return {Cause::kStalled, Layer::kNetwork, 0.6,
              "Check the links and devices of the group's hosts. "
              "With TORCH_NCCL_ENABLE_TIMING=1, dumps show whose device never started the call."};
    case OriginKind::kVague: return {Cause::kSilent, Layer::kHost, 0.4, kCollectDumps};
    case OriginKind::kUnclear: return {Cause::kStalled, Layer::kLibrary, 0.4, kCollectDumps};
    case OriginKind::kUnreadable: break;
  }
  return {Cause::kStalled, Layer::kLibrary, 0.4,
          "Take that rank's dump again, or its Python stack (py-spy dump)."};
}

class Writer {
 public:
  Writer(const Hang& hang, std::span<const Origin> origins)
      : hang_(hang), graph_(hang.graph), next_(graph_.waits_for.size(), kNowhere), kind_of_(next_.size()) {
    // Breadth first from all origins at once, against the edges.
    for (const Origin& origin : origins) {
      for (const Node node : origin.nodes) reach(node, node, origin.kind);
    }
    for (size_t done = 0; done < reached_.size();) {
      const Node node = reached_[done++];
      for (const Node waiter : graph_.awaited_by[node]) reach(waiter, node, kind_of_[node]);
    }
    for (Node rank = 0; hang.at_rest && rank < graph_.ranks.size(); ++rank) {
      if (next_[rank] != kNowhere || graph_.ranks[rank].state != RankState::kWaiting) continue;
      kind_of_[rank] = origins.front().kind;
      unconnected_.push_back(rank);
    }
  }

  [[nodiscard]] Finding write(std::span<const Origin> alike) const {
    const Origin& first = alike.front();
    const Reading reading = reading_of(first.kind);
    Finding finding{.kind = FindingKind::kHang,
                    .cause = reading.cause,
                    .layer = reading.layer,
                    .confidence = confidence_of(alike),
                    .next_step = std::string(reading.next_step)};
    std::vector<TraceRank> culprits;
    for (const Origin& origin : alike) append(culprits, origin.culprits.to_vector());
    const RankSet named(std::move(culprits));
    if (first.kind != OriginKind::kUnreadable) diagnose::name_culprits(finding, named, hang_.roster);
    if (first.kind == OriginKind::kMismatch && first.meetings.front()->disagreement->aspect == "algorithm") {
      finding.layer = Layer::kLibrary;
      finding.next_step = "Give every host the same NCCL version, NCCL_ALGO, NCCL_PROTO and tuner plugin.";
    }
    if (first.kind == OriginKind::kLeftBehind &&
        first.meetings.front()->channel->group.backend == Backend::kHost) {
      finding.layer = Layer::kLibrary;
      finding.next_step = "Compare this call's arguments on all its ranks, and then check the rank's link.";
    }
    if (first.kind == OriginKind::kVague &&
        unheard_ranks(graph_, *first.meetings.front(), /*with_record=*/false).empty()) {
      finding.cause = Cause::kNotEntered;
      finding.layer = Layer::kApplication;
    }
    if (hang_.proof == Proof::kStandstill && first.kind != OriginKind::kMismatch)
      finding.next_step.insert(0, kDumpAgain);

    std::vector<Node> held = reached_;
    append(held, unconnected_);
    std::vector<TraceRank> victims;
    for (const Node node : held) {
      if (!graph_.is_rank(node) || kind_of_[node] != first.kind) continue;
      finding.lost += std::min(time_lost_by(node), kMostLost - finding.lost);
      if (!named.contains(TraceRank::at(node))) victims.push_back(TraceRank::at(node));
    }
    finding.summary = tell_origins(hang_, alike, named);
    if (!victims.empty())
      finding.summary += fmt::format("; this holds up {}", counted(std::ssize(victims), "rank"));
    // Without a clock that ran on, the bound is only the moment that it took the job to come to rest.
    if (hang_.proof != Proof::kStandstill && finding.lost > 0ns) {
      finding.summary += fmt::format("{} has cost at least {}", victims.empty() ? "; this" : ", and",
                                     diagnose::describe_cost(finding.lost));
    }
    finding.summary += '.';
    if (hang_.looks_ordinary)
      finding.summary +=
          " No wait is known to be longer than usual, so the job may only be between two calls.";
    finding.evidence = json_line(evidence_of(alike, RankSet(std::move(victims))));
    return finding;
  }

 private:
  void reach(Node node, Node next, OriginKind kind) {
    if (next_[node] != kNowhere) return;
    next_[node] = next;
    kind_of_[node] = kind;
    reached_.push_back(node);
  }

  [[nodiscard]] Nanos time_lost_by(Node rank) const {
    const Standing* standing = graph_.ranks[rank].standing;
    if (standing == nullptr) return 0ns;
    Nanos lost = hang_.time.since_last_call(*standing);
    for (const Lane& lane : standing->lanes) {
      for (const KeptCall& call : lane.calls) {
        if ((call.at_front && !call.overtaken) || call.timed_out_after > 0ns)
          lost = std::max(lost, hang_.time.by_all_records(*standing, call));
      }
    }
    return lost;
  }

  [[nodiscard]] double confidence_of(std::span<const Origin> alike) const {
    constexpr double kWithoutTime = 0.85;
    constexpr double kUndecided = 0.6;
    const Origin& first = alike.front();
    double confidence = reading_of(first.kind).confidence;
    if (first.kind == OriginKind::kMismatch) {
      if (first.meetings.front()->disagreement->decided_by == "nothing") confidence *= kUndecided;
    } else if (hang_.proof == Proof::kStandstill) {
      confidence *= kWithoutTime;
    }
    if (hang_.looks_ordinary || may_include_victims(hang_, alike) ||
        (first.doubtful && first.kind < OriginKind::kFrozen))
      confidence *= kUndecided;
    return std::round(100 * confidence) / 100;
  }

  [[nodiscard]] static Json link_of(const Meeting& meeting) {
    Json link{{"call", meeting.describe()}, {"waiting", meeting.arrived().to_string()}};
    if (!meeting.awaited.empty()) link["waiting_for"] = RankSet(meeting.awaited).to_string();
    if (meeting.vague) link["unheard"] = meeting.channel->unheard.to_string();
    if (!meeting.disagreement) return link;
    link["differs_in"] = meeting.disagreement->aspect;
    link["decided_by"] = meeting.disagreement->decided_by;
    const std::span sides(meeting.disagreement->sides);
    for (const Side& side : sides.last(std::min(kListed, sides.size())))
      link["sides"].push_back({{"ranks", side.ranks.to_string()}, {"call", side.call}});
    return link;
  }

  // From the rank that is furthest from an origin of this kind, to that origin.
  [[nodiscard]] Json chain_to(OriginKind kind) const {
    const auto furthest = std::find_if(reached_.rbegin(), reached_.rend(), [&](Node node) {
      return kind_of_[node] == kind && graph_.is_rank(node);
    });
    std::vector<Node> path;
    for (Node node = furthest == reached_.rend() ? kNowhere : *furthest; node != kNowhere;
         node = next_[node] == node ? kNowhere : next_[node]) {
      if (!graph_.is_rank(node)) path.push_back(node);
    }
    return project(std::span(path).last(std::min(kListed, path.size())),
                   [&](Node node) { return link_of(graph_.meeting(node)); });
  }

  [[nodiscard]] Json evidence_of(std::span<const Origin> alike, const RankSet& victims) const {
    std::vector<const Meeting*> meetings;
    for (const Origin& origin : alike) {
      for (const Meeting* meeting : origin.meetings) {
        if (meetings.size() < kListed && std::ranges::count(meetings, meeting) == 0)
          meetings.push_back(meeting);
        if (origin.kind != OriginKind::kCycle) break;
      }
    }
    return {{"shown_by", alike.front().kind == OriginKind::kMismatch ? "mismatch" : name_of(hang_.proof)},
            {"origins", project(meetings, [](const Meeting* meeting) { return link_of(*meeting); })},
            {"chain", chain_to(alike.front().kind)},
            {"waiting_ranks", victims.to_string()},
            {"ranks_without_record", graph_.ranks_that_are(RankState::kMissing).to_string()}};
  }

  const Hang& hang_;
  const WaitGraph& graph_;
  std::vector<Node> next_;  // on the way to the nearest origin, whose own nodes lead to themselves
  std::vector<OriginKind> kind_of_;
  std::vector<Node> reached_;      // nearest first
  std::vector<Node> unconnected_;  // waiting ranks from which no edge leads to an origin
};

}  // namespace

std::vector<Finding> describe_origins(const Hang& hang, std::span<const Origin> origins) {
  const Writer writer(hang, origins);
  return project(chunks_by(origins, &Origin::kind),
                 [&](std::span<const Origin> alike) { return writer.write(alike); });
}

Finding describe_bare_timeout(Nanos waited) {
  const Reading reading = reading_of(OriginKind::kVague);
  return {.kind = FindingKind::kHang,
          .cause = Cause::kStalled,
          .layer = Layer::kLibrary,
          .confidence = reading.confidence,
          .lost = waited,
          .summary = "a collective timed out, and no record shows which ranks it waited for.",
          .next_step = std::string(reading.next_step),
          .evidence = json_line(Json{{"shown_by", name_of(Proof::kTimeout)}})};
}

}  // namespace lockstep::hang
