#include "stages/parse/flight_recorder.h"

#include <fmt/core.h>

#include <map>

#include "core/algorithms.h"
#include "core/text.h"
#include "stages/parse/classify.h"
#include "stages/parse/dump_batches.h"
#include "stages/parse/json_text.h"
#include "stages/parse/kineto_calls.h"
#include "stages/parse/pickle.h"
#include "stages/parse/shared_files.h"

namespace lockstep::parse {
namespace {

using Kind = Document::Kind;
using Ref = Document::Ref;

// Larger counters, sizes and times are damage, and sums of them could overflow.
constexpr int64_t kLargestCount = int64_t{1} << 48;
constexpr int64_t kLatestTime = 4'000'000'000'000'000'000;
constexpr int64_t kLongestTimeoutMs = int64_t{1} << 36;
constexpr size_t kLongestName = 256;
// All members' splits together grow with the square of the group.
constexpr size_t kMostSplits = 512;

// The 3 of "nccl:send 0->3" or "nccl:recv 0<-3"; otherwise -1.
int32_t peer_in(std::string_view name) {
  const size_t arrow = std::min(name.find("->"), name.find("<-"));
  const int64_t peer =
      arrow == std::string_view::npos ? -1 : leading_integer(name.substr(arrow + 2)).value_or(-1);
  return peer >= 0 && peer < kMaxRanks ? static_cast<int32_t>(peer) : -1;
}

Backend backend_of(std::string_view name) {
  return name.starts_with("gloo") ? Backend::kHost : Backend::kDevice;
}

int64_t sum_of(std::span<const int64_t> counts) {
  int64_t sum = 0;
  for (const int64_t count : counts) {
    sum += count;
    if (count == kUnknownCount || sum > kLargestCount) return kUnknownCount;
  }
  return counts.empty() ? kUnknownCount : sum;
}

class DumpReader {
 public:
  explicit DumpReader(Document& document) : document_(document) {}

  // Nothing if the document is not a dump.
  std::optional<RankRecord> read() && {
    const Ref entries = document_.member(document_.root, "entries");
    const Ref status = document_.member(document_.root, "pg_status");
    const Ref config = document_.member(document_.root, "pg_config");
    const bool has_entries = document_.kind(entries) == Kind::kList && !document_.items(entries).empty();
    if (document_.kind(status) != Kind::kMap && document_.kind(config) != Kind::kMap &&
        !(has_entries && is_entry(document_.items(entries).front()))) {
      return std::nullopt;
    }
    if (!is_one_of_kinds(entries, Kind::kNothing, Kind::kList))
      throw DocumentError("its entries are not a list");

    read_config(config);
    const std::vector<Ref> ordered = in_order(entries);
    for (size_t i = 0; i < ordered.size(); ++i) {
      if (is_completed(ordered[i])) last_completed_[number(ordered[i], "pg_id")] = static_cast<int64_t>(i);
    }
    for (const Ref entry : ordered) read_entry(entry);
    only_unfinished_ = std::ranges::all_of(record_.calls, &RecordedCall::pending);
    read_status(status);
    batches_.close_unmarked(only_unfinished_);
    record_.header.rank = own_rank();
    record_.header.calls = std::ssize(record_.calls);
    record_.header.finished_calls = std::ranges::count(record_.calls, false, &RecordedCall::pending);
    return std::move(record_);
  }

 private:
  [[nodiscard]] bool is_one_of_kinds(Ref value, Kind a, Kind b) const {
    return document_.kind(value) == a || document_.kind(value) == b;
  }

  bool is_entry(Ref entry) {
    return document_.kind(document_.member(entry, "profiling_name")) == Kind::kText;
  }

  int64_t number(Ref map, std::string_view key, int64_t largest = kLargestCount) {
    const int64_t value = document_.integer(document_.member(map, key), kUnknownCount);
    return value < 0 || value > largest ? kUnknownCount : value;
  }

  Nanos time(Ref entry, std::string_view key) {
    const Nanos time(std::max<int64_t>(0, number(entry, key, kLatestTime)));
    record_.header.last_seen = std::max(record_.header.last_seen, time);
    return time;
  }

  std::string name(Ref value) {
    if (document_.kind(value) == Kind::kNumber) return std::to_string(document_.integer(value, 0));
    return valid_utf8(document_.text(value).substr(0, kLongestName));
  }

  Ref item(Ref list, size_t index) {
    const std::vector<Ref>& items = document_.items(list);
    return index < items.size() ? items[index] : Document::kNothing;
  }

  int32_t group_named(const std::string& name) {
    const auto [entry, added] = groups_.try_emplace(name, static_cast<int32_t>(record_.groups.size()));
    if (added) record_.groups.push_back({.group = {.name = name}});
    return entry->second;
  }

  // PyTorch writes the list as text, and tools that rewrite dumps as a list.
  RankSet members_in(Ref ranks) {
    std::string text(document_.text(ranks));
    for (const Ref rank : document_.items(ranks)) text += name(rank) + ',';
    return parse_rank_list(text, 0);
  }

  void read_config(Ref config) {
    const std::vector<Ref>& pairs = document_.items(config);
    RecordHeader& header = record_.header;
    for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
      RankSet members = members_in(document_.member(pairs[i + 1], "ranks"));
      const int32_t size = members.size();
      if (size > 0) header.least_world_size = std::max(header.least_world_size, members[size - 1].value + 1);
      // Gloo declares its groups before they have names, so each overwrites the last.
      const std::string group_name = name(pairs[i]);
      if (group_name.empty()) continue;
      Group& group = record_.groups[group_named(group_name)].group;
      group.description = name(document_.member(pairs[i + 1], "desc"));
      group.members = std::move(members);
      group.size = size;
      if (group_name == kWorldGroup) header.world_size = size;
    }
  }

  // PyTorch writes no rank, though some tools that collect dumps add one. But a rank declares only its own
  // groups.
  TraceRank own_rank() {
    const int64_t stated = number(document_.root, "rank", kMaxRanks - 1);
    if (stated != kUnknownCount) return TraceRank::at(stated);
    std::vector<const RankSet*> declared;
    for (const RecordedGroup& recorded : record_.groups) {
      if (recorded.group.size > 0) declared.push_back(&recorded.group.members);
    }
    if (declared.empty()) return kNoRank;
    std::vector<TraceRank> common = std::ranges::min(declared, {}, &RankSet::size)->to_vector();
    for (const RankSet* members : declared)
      std::erase_if(common, [members](TraceRank rank) { return !members->contains(rank); });
    return common.size() == 1 ? common.front() : kNoRank;
  }

  std::vector<Ref> in_order(Ref entries) {
    auto numbered = project(document_.items(entries),
                            [&](Ref entry) { return std::pair(number(entry, "record_id"), entry); });
    std::ranges::stable_sort(numbered, {}, &std::pair<int64_t, Ref>::first);
    return project(numbered, &std::pair<int64_t, Ref>::second);
  }

  // The elements of each tensor.
  std::vector<int64_t> tensors(Ref entry, std::string_view key) {
    return project(document_.items(document_.member(entry, key)), [&](Ref shape) {
      int64_t elements = 1;
      for (const Ref extent : document_.items(shape)) {
        const int64_t length = document_.integer(extent, -1);
        if (length < 0 || __builtin_mul_overflow(elements, length, &elements) || elements > kLargestCount)
          return kUnknownCount;
      }
      return document_.kind(shape) == Kind::kList ? elements : kUnknownCount;
    });
  }

  void read_tensors(Ref entry, RecordedCall& call) {
    std::vector<int64_t> inputs = tensors(entry, "input_sizes");
    std::vector<int64_t> outputs = tensors(entry, "output_sizes");
    call.input_elements = sum_of(inputs);
    call.output_elements = sum_of(outputs);
    call.type = name(item(document_.member(entry, inputs.empty() ? "output_dtypes" : "input_dtypes"), 0));
    // Only the form that takes a tensor for each member shows its splits.
    if (call.op == Op::kAllToAll && call.pending() && inputs.size() == outputs.size() && inputs.size() > 1 &&
        inputs.size() <= kMostSplits) {
      call.splits = std::move(inputs);
      append(call.splits, std::move(outputs));
    }
  }

  bool is_completed(Ref entry) {
    return time(entry, "time_discovered_completed_ns") > 0ns ||
           document_.text(document_.member(entry, "state")) == "completed";
  }

  // Gloo leaves every state at "scheduled", and only retires what has ended. Where states are kept, a call
  // that is retired without completing was given up, unless its group has gone on since.
  CallState state_of(Ref entry, Backend backend) {
    const std::string_view state = document_.text(document_.member(entry, "state"));
    const bool started = time(entry, "time_discovered_started_ns") > 0ns || state == "started";
    const bool keeps_states = backend == Backend::kDevice && (started || !last_completed_.empty());
    const auto last = last_completed_.find(number(entry, "pg_id"));
    const bool went_on = last != last_completed_.end() && last->second > entries_read_;
    if (is_completed(entry) || (number(entry, "retired") > 0 && (!keeps_states || went_on)))
      return CallState::kFinished;
    return started ? CallState::kStarted : CallState::kEnqueued;
  }

  int32_t group_of(Ref entry, std::string_view title) {
    const Ref names = document_.member(entry, "process_group");
    const int64_t local_id = number(entry, "pg_id", kMaxRanks);
    const std::string stated = name(document_.kind(names) == Kind::kList ? item(names, 0) : names);
    const int32_t row = group_named(stated.empty() ? std::to_string(local_id) : stated);
    RecordedGroup& group = record_.groups[row];
    group.local_id = static_cast<int32_t>(local_id);
    group.group.backend = backend_of(title);
    if (group.group.description.empty()) group.group.description = name(item(names, 1));
    return row;
  }

  void read_entry(Ref entry) {
    int64_t collective = number(entry, "collective_seq_id");
    if (collective == kUnknownCount) collective = number(entry, "seq_id");  // until PyTorch 2.3
    if (!is_entry(entry) || collective == kUnknownCount)
      throw DocumentError(fmt::format("entry {} lacks its name or its sequence number", entries_read_));
    const std::string title = name(document_.member(entry, "profiling_name"));
    const int64_t transfer = number(entry, "p2p_seq_id");
    const int64_t id = number(entry, "record_id");

    RecordedCall call{.group = group_of(entry, title),
                      .position = (id == kUnknownCount ? entries_read_ : id) - batches_.markers(),
                      .op = classify_op(title),
                      .state = state_of(entry, backend_of(title)),
                      .peer = peer_in(title),
                      .created = time(entry, "time_created_ns"),
                      .timeout = 1ms * std::max<int64_t>(0, number(entry, "timeout_ms", kLongestTimeoutMs))};
    ++entries_read_;
    // Ids may be repeated, or missing from only some entries.
    if (!record_.calls.empty()) call.position = std::max(call.position, record_.calls.back().position + 1);
    if (call.op == Op::kOther && number(entry, "is_p2p") > 0) call.op = Op::kSendRecv;
    call.sequence = is_point_to_point(call.op) && transfer != kUnknownCount ? transfer : collective;
    RecordedGroup& group = record_.groups[call.group];
    group.entered = std::max(group.entered, collective);
    group.has_transfers = group.has_transfers || transfer > 0 || is_point_to_point(call.op);

    if (title.ends_with(":coalesced") && batches_.close(call)) return;
    read_tensors(entry, call);
    record_.calls.push_back(std::move(call));
  }

  // The status is keyed by local id, and only an entry ties that to a name. But ids and names are both given
  // out in order, so if there are as many of each they pair up.
  void link_in_order(const std::map<int64_t, Ref>& statuses) {
    std::map<int64_t, RecordedGroup*> by_name;
    for (RecordedGroup& group : record_.groups) {
      if (const auto number = parse_integer(group.group.name)) by_name[*number] = &group;
    }
    if (by_name.size() != record_.groups.size() || by_name.size() != statuses.size()) return;
    const std::vector<RecordedGroup*> groups =
        project(by_name, [](const auto& entry) { return entry.second; });
    const std::vector<int64_t> ids = project(statuses, [](const auto& entry) { return entry.first; });
    for (size_t i = 0; i < ids.size(); ++i) {
      if (groups[i]->local_id >= 0 && groups[i]->local_id != ids[i]) return;
    }
    for (size_t i = 0; i < ids.size(); ++i) groups[i]->local_id = static_cast<int32_t>(ids[i]);
  }

  void read_status(Ref status) {
    std::map<int64_t, Ref> statuses;
    const std::vector<Ref>& pairs = document_.items(status);
    for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
      const int64_t id = document_.integer(pairs[i], -1);
      if (id >= 0 && id < kMaxRanks) statuses[id] = pairs[i + 1];
    }
    link_in_order(statuses);

    for (size_t row = 0; row < record_.groups.size(); ++row) {
      RecordedGroup& group = record_.groups[row];
      const auto found = statuses.find(group.local_id);
      if (found == statuses.end()) continue;
      const int64_t completed = std::max<int64_t>(0, number(found->second, "last_completed_collective"));
      batches_.note_completed(static_cast<int32_t>(row), completed);
      // The status holds the number of whichever kind of call came last.
      if (group.has_transfers) continue;
      group.entered = std::max(group.entered, number(found->second, "last_enqueued_collective"));
      // It lags behind the device, so what such a dump leaves out has finished, whatever the status says.
      group.finished = only_unfinished_ ? group.entered : completed;
    }
  }

  Document& document_;
  RankRecord record_;
  DumpBatches batches_{record_};
  std::map<std::string, int32_t> groups_;
  std::map<int64_t, int64_t> last_completed_;  // the entry's number, by local group id
  int64_t entries_read_ = 0;
  bool only_unfinished_ = false;
};

Rejection broken(std::string_view fault) {
  return {Rejection::kBrokenTrace, fmt::format("a Flight Recorder dump that cannot be used: {}", fault)};
}

}  // namespace

bool opens_like_dump(std::string_view head) {
  // A profiler trace has a pg_config too.
  return contains_any(
             head, {"pg_status", "pg_config", "profiling_name", "collective_seq_id", "comm_lib_version"}) &&
         !contains_any(head, {"traceEvents", "distributedInfo", "\"ph\""});
}

std::variant<RankRecord, Rejection> parse_dump(std::string_view bytes) {
  if (opens_like_shared_dump(bytes)) return parse_shared_dump(bytes);
  try {
    Document document = opens_like_pickle(bytes) ? parse_pickle(bytes) : parse_json(bytes);
    if (std::optional<RankRecord> record = DumpReader(document).read()) return std::move(*record);
    return foreign("data that is not a Flight Recorder dump");
  } catch (const RefusedOpcode& error) {
    return refused(error);
  } catch (const DocumentError& error) {
    return broken(fmt::format("{}. Copy the file again, or let the job finish writing it.", error.what()));
  }
}

std::variant<RankRecord, Rejection> read_dump(const std::filesystem::path& path) {
  try {
    return parse_dump(read_text(path, kMaxDumpBytes));
  } catch (const Error& error) {
    return broken(error.what());
  }
}

}  // namespace lockstep::parse
