#include "stages/align/align.h"

#include "core/algorithms.h"
#include "core/messages.h"
#include "core/threads.h"
#include "stages/align/grouping.h"

namespace lockstep::align {
namespace {

using timeline::Timeline;

struct Reply {
  CallTiming timing;
  TraceRank rank;
  ProcessId home;
  uint32_t call = 0;
};

std::vector<CallRecord> name_all_calls(const Team& team, std::span<const Timeline> timelines,
                                       const Grouping& grouping) {
  std::map<GroupKey, int32_t> sizes;
  for (const auto& [key, row] : grouping.groups) sizes[key] = row.group.size;

  std::vector<std::vector<CallRecord>> by_timeline(timelines.size());
  parallel_for(timelines.size(), team.threads, [&, home = team.exchange.self()](size_t i) {
    by_timeline[i] = name_calls(timelines[i], grouping.of_calls[i], sizes, home);
  });
  std::vector<CallRecord> records;
  for (std::vector<CallRecord>& some : by_timeline) append(records, std::move(some));
  return records;
}

std::vector<CollectiveRow> keep_most_waited(std::vector<CollectiveRow> rows) {
  std::ranges::sort(rows, {}, [](const CollectiveRow& row) { return std::pair(-row.wait, row.key); });
  rows.resize(std::min(rows.size(), kMaxListedCollectives));
  return rows;
}

// Calls in a group of one have nobody to be matched with, and do not count.
Coverage count_calls(std::span<const Timeline> timelines, const Grouping& grouping) {
  Coverage counts;
  for (size_t t = 0; t < timelines.size(); ++t) {
    for (size_t i = 0; i < timelines[t].calls.size(); ++i) {
      const timeline::Call& call = timelines[t].calls[i];
      const GroupKey group = grouping.of_calls[t][i];
      if (!call.timed || (group != kNoGroup && grouping.groups.at(group).group.size == 1)) continue;
      ++(is_point_to_point(call.op) ? counts.point_to_point_calls : counts.calls);
    }
  }
  return counts;
}

void summarize(Exchange& exchange, const Grouping& grouping, const Coverage& counts,
               std::vector<CollectiveRow> rows, Alignment& alignment) {
  for (const Coverage& part : gather(exchange, std::vector{counts})) {
    alignment.coverage.calls += part.calls;
    alignment.coverage.matched_calls += part.matched_calls;
    alignment.coverage.point_to_point_calls += part.point_to_point_calls;
    alignment.coverage.collectives += part.collectives;
  }
  alignment.coverage.clock_error = alignment.clocks.largest_error();

  const auto row_of = [](const auto& entry) { return entry.second; };
  std::map<GroupKey, GroupRow> groups;
  for (const GroupRow& row : gather(exchange, project(grouping.groups, row_of))) keep_group(groups, row);
  alignment.groups = project(groups, row_of);

  alignment.collectives = keep_most_waited(gather(exchange, keep_most_waited(std::move(rows))));
  std::ranges::sort(alignment.collectives, {}, [](const CollectiveRow& row) {
    return std::pair(row.start + row.start_spread, row.key);
  });
}

}  // namespace

Alignment align(const Team& team, const Roster& roster, std::span<const Timeline> timelines) {
  Exchange& exchange = team.exchange;
  const Grouping grouping = group_calls(team, roster, timelines);
  Coverage counts = count_calls(timelines, grouping);

  Alignment alignment;
  std::vector<Reply> replies;
  std::vector<CollectiveRow> rows;
  {
    std::vector<CallRecord> records =
        route(exchange, name_all_calls(team, timelines, grouping),
              [&](const CallRecord& record) { return owner_of(record.key.value, exchange); });
    const std::vector<std::span<const CallRecord>> collectives = match(records);
    alignment.clocks = solve_clocks(exchange, roster, collectives);

    for (const std::span<const CallRecord> members : collectives) {
      const std::optional<SplitCollective> split = split_collective(members, alignment.clocks);
      if (!split) continue;
      rows.push_back(split->row);
      for (size_t i = 0; i < members.size(); ++i) {
        replies.push_back({split->timings[i], members[i].rank, members[i].home, members[i].call});
      }
    }
  }
  counts.matched_calls = std::ssize(replies);
  counts.collectives = std::ssize(rows);

  for (const Timeline& timeline : timelines) alignment.timings.emplace_back(timeline.calls.size());
  for (const Reply& reply :
       route(exchange, std::move(replies), [](const Reply& sent) { return sent.home; })) {
    const size_t position =
        std::ranges::lower_bound(timelines, reply.rank, {}, &Timeline::rank) - timelines.begin();
    alignment.timings[position][reply.call] = reply.timing;
  }

  summarize(exchange, grouping, counts, std::move(rows), alignment);
  return alignment;
}

}  // namespace lockstep::align
