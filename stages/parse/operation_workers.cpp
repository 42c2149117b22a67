#include "stages/parse/operation_workers.h"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>

#include "core/algorithms.h"
#include "stages/parse/json_text.h"

namespace lockstep::parse {
namespace {

// For computing, for each of three kinds of communication, and for the rest.
constexpr int32_t kThreadsOfWorker = 5;

std::optional<int32_t> number_below(int64_t limit, std::string_view text) {
  const int64_t number = leading_integer(text).value_or(-1);
  return number >= 0 && number < limit ? std::optional(static_cast<int32_t>(number)) : std::nullopt;
}

std::optional<int32_t> id_in(std::string_view token) {
  return number_below(std::numeric_limits<int32_t>::max(), token);
}

// From "PP rank 2, TP rank 0, compute" or "DP rank [3]".
std::optional<int32_t> rank_after(std::string_view label, std::string_view name) {
  const size_t at = name.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  name.remove_prefix(at + label.size());
  return number_below(kMaxRanks, name.substr(name.starts_with('[') ? 1 : 0));
}

// Ranks count through a replica's share of a stage, then through the replicas, then through the stages. With
// one replica, the first stage is told by receiving nothing.
void place_in_order(std::map<TraceRank, Worker>& workers, const std::set<TraceRank>& receivers) {
  const int32_t first_replica = workers.begin()->second.replica;
  auto past =
      std::ranges::find_if(workers, [&](const auto& entry) { return entry.second.replica != first_replica; });
  if (past == workers.end() && !receivers.empty()) past = workers.find(*receivers.begin());
  const int32_t width = std::max(1, static_cast<int32_t>(std::distance(workers.begin(), past)));
  std::map<int32_t, int32_t> seen;  // of each replica
  for (auto& [rank, worker] : workers) {
    const int32_t place = seen[worker.replica]++;
    worker.stage = place / width;
    worker.tensor = place % width;
  }
}

// Ranks that were not recorded show as strides between those that were.
int32_t world_size_of(const std::vector<Worker>& workers) {
  const Worker& first = workers.front();
  const Worker& last = workers.back();
  const auto stride_of = [&](int32_t Worker::* along, int32_t Worker::* across) -> int64_t {
    const auto next = std::ranges::find_if(workers, [&](const Worker& other) {
      return other.*along > first.*along && other.*across == first.*across && other.tensor == first.tensor;
    });
    return next == workers.end() ? 0
                                 : (next->rank.value - first.rank.value) / ((*next).*along - first.*along);
  };
  const int64_t size = last.stage > 0 ? stride_of(&Worker::stage, &Worker::replica) * (last.stage + 1)
                                      : stride_of(&Worker::replica, &Worker::stage) * (last.replica + 1);
  return size > last.rank.value && size <= kMaxRanks ? static_cast<int32_t>(size) : 0;
}

}  // namespace

void WorkerLayout::note_metadata(const RawEvent& event) {
  const std::string_view name = unquoted(first_value(event.arg("name")));
  const std::optional<int32_t> pid = id_in(event.pid);
  if (!pid) return;
  if (unquoted(event.name) == "process_name") {
    const std::optional<int32_t> replica = rank_after("DP rank ", name);
    if (replica && replicas_.insert_or_assign(*pid, *replica).second) budget_.add(0);
  } else if (unquoted(event.name) == "thread_name") {
    const std::optional<int32_t> tid = id_in(event.tid);
    const std::optional<int32_t> stage = rank_after("PP rank ", name);
    if (!tid || !stage) return;
    const Place place{.stage = *stage, .tensor = rank_after("TP rank ", name).value_or(0)};
    if (places_.insert_or_assign({*pid, *tid}, place).second) budget_.add(0);
  }
}

std::optional<int32_t> WorkerLayout::note_operation(const RawEvent& event, OperationMeaning meaning) {
  const std::optional<int32_t> pid = id_in(event.pid);
  const std::optional<int32_t> tid = id_in(event.tid);
  if (!pid || !tid) return std::nullopt;
  const auto [row, is_new] = rows_.try_emplace({*pid, *tid}, static_cast<int32_t>(threads_.size()));
  if (is_new) {
    budget_.add(0);
    threads_.push_back({.pid = *pid, .tid = *tid});
  }
  if (meaning.reach == Reach::kForward) {
    Thread& thread = threads_[row->second];
    (meaning.op == Op::kSend ? thread.sends_forward : thread.receives_forward) = true;
  }
  return row->second;
}

int32_t WorkerLayout::replica_of(int32_t pid) const {
  const auto named = replicas_.find(pid);
  return named == replicas_.end() ? pid : named->second;
}

// They do if each block of ids belongs to one worker. Several blocks may be named alike, but then each has
// all of its threads named.
bool WorkerLayout::ids_give_ranks() const {
  std::map<int32_t, std::pair<int32_t, Place>> owners;  // by block
  std::map<std::tuple<int32_t, int32_t, int32_t>, std::set<int32_t>> blocks;
  for (const auto& [id, place] : places_) {
    const std::pair owner(id.first, place);
    if (owners.try_emplace(id.second / kThreadsOfWorker, owner).first->second != owner) return false;
    std::set<int32_t>& own = blocks[{id.first, place.stage, place.tensor}];
    own.insert(id.second / kThreadsOfWorker);
    if (own.size() > 1 && !places_.contains({id.first, (*own.begin() * kThreadsOfWorker) + 1})) return false;
  }
  return true;
}

std::vector<Worker> WorkerLayout::place_by_ids() const {
  const auto rank_of = [](const Thread& thread) { return TraceRank(thread.tid / kThreadsOfWorker); };
  std::map<TraceRank, Worker> workers;
  std::set<TraceRank> receivers;
  bool are_all_named = true;
  for (const Thread& thread : threads_) {
    const TraceRank rank = rank_of(thread);
    if (rank.value >= kMaxRanks) continue;
    if (thread.receives_forward) receivers.insert(rank);
    const auto named = places_.lower_bound({thread.pid, rank.value * kThreadsOfWorker});
    const bool is_named = named != places_.end() && named->first.first == thread.pid &&
                          named->first.second / kThreadsOfWorker == rank.value;
    const Place place = is_named ? named->second : Place();
    are_all_named = are_all_named && is_named;
    workers.try_emplace(
        rank,
        Worker{
            .rank = rank, .replica = replica_of(thread.pid), .stage = place.stage, .tensor = place.tensor});
  }
  if (!are_all_named) place_in_order(workers, receivers);
  return project(threads_, [&](const Thread& thread) {
    const auto found = workers.find(rank_of(thread));
    return found == workers.end() ? Worker{.rank = kNoRank} : found->second;
  });
}

std::vector<Worker> WorkerLayout::place_by_names() const {
  int64_t replicas = 1;
  int64_t width = 1;
  for (const auto& [id, place] : places_) {
    replicas = std::max<int64_t>(replicas, std::min(replica_of(id.first), kMaxRanks) + 1);
    width = std::max<int64_t>(width, place.tensor + 1);
  }
  return project(threads_, [&](const Thread& thread) {
    const auto named = places_.find({thread.pid, thread.tid});
    if (named == places_.end()) return Worker{.rank = kNoRank};
    const auto [stage, tensor] = named->second;
    const int32_t replica = replica_of(thread.pid);
    const int64_t rank = (((stage * replicas) + replica) * width) + tensor;
    return Worker{.rank = rank < kMaxRanks ? TraceRank::at(rank) : kNoRank,
                  .replica = replica,
                  .stage = stage,
                  .tensor = tensor};
  });
}

WorkerLayout::Plan WorkerLayout::plan() const {
  const std::vector<Worker> of_threads = ids_give_ranks() ? place_by_ids() : place_by_names();
  std::map<TraceRank, Worker> by_rank;
  for (const Worker& worker : of_threads) {
    if (worker.rank != kNoRank) by_rank.try_emplace(worker.rank, worker);
  }

  Plan plan;
  std::map<std::tuple<int32_t, int32_t, int32_t>, int32_t> alike;
  for (auto& [rank, worker] : by_rank) {
    worker.context = alike[{worker.replica, worker.stage, worker.tensor}]++;
    plan.workers.push_back(worker);
  }
  plan.worker_of_thread = project(of_threads, [&](const Worker& worker) {
    const auto found = std::ranges::lower_bound(plan.workers, worker.rank, {}, &Worker::rank);
    return worker.rank == kNoRank ? -1 : static_cast<int32_t>(found - plan.workers.begin());
  });
  if (plan.workers.empty()) return plan;

  // A last stage that sends forward is not the job's last, unless its chunks go round to the first.
  bool last_sends = false;
  bool first_receives = false;
  for (size_t i = 0; i < threads_.size(); ++i) {
    last_sends |= threads_[i].sends_forward && of_threads[i].stage == plan.workers.back().stage;
    first_receives |= threads_[i].receives_forward && of_threads[i].stage == 0;
  }
  if (!last_sends || first_receives) plan.world_size = world_size_of(plan.workers);
  return plan;
}

}  // namespace lockstep::parse
