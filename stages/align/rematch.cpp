#include "stages/align/rematch.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/algorithms.h"
#include "core/messages.h"

namespace lockstep::align {
namespace {

// Long series are cut at multiples of this, so that no process gets all calls of a large group.
constexpr Nanos kBatchLength = 4s;

// A call of a collective that lacks members.
struct Stray {
  CallRecord record;
  uint64_t batch = 0;  // the same for the calls that it could be matched with
  ClockId reference;
  Nanos end{};  // on the reference's clock
  Nanos error{};
  bool disputed = false;
};

void add_strays(Members together, bool disputed, const Clocks& clocks, std::vector<Stray>& strays) {
  std::optional<int64_t> period;
  for (const CallRecord& record : together) {
    const Clock clock = clocks.of({record.capture, record.rank});
    const Nanos end = clock.corrected(record.span.end);
    if (!period) period = end / kBatchLength;
    // The size of a message, or of an all-to-all, can differ between its members.
    const int64_t size = has_uniform_size(record.op) ? record.size.value : 0;
    strays.push_back({record, hash_combine(record.group.value, record.op, size, record.upwards, *period),
                      clock.reference, end, clock.error, disputed});
  }
}

// A call joins those that ended just before it, unless it began after they had ended, or nearly so.
std::vector<std::vector<CallRecord>> match_by_time(std::span<Stray> batch) {
  std::ranges::sort(batch, {}, [](const Stray& stray) {
    return std::tie(stray.reference, stray.end, stray.record.rank, stray.record.call);
  });
  std::vector<std::vector<CallRecord>> collectives;
  std::set<TraceRank> members;
  const Stray* first = nullptr;
  for (const Stray& stray : batch) {
    const bool joins =
        first != nullptr && first->reference == stray.reference && !members.contains(stray.record.rank) &&
        stray.end - first->end <= kEndResolution + stray.error + (stray.record.span.length() / 2);
    if (!joins) {
      first = &stray;
      members.clear();
      collectives.emplace_back();
    }
    members.insert(stray.record.rank);
    CallRecord& record = collectives.back().emplace_back(stray.record);
    record.key = CollectiveKey(hash_combine(first->record.key.value, first->record.rank.value) | 1);
    record.basis = MatchBasis::kTime;
  }
  for (std::vector<CallRecord>& collective : collectives)
    std::ranges::sort(collective, {}, &CallRecord::rank);
  return collectives;
}

std::vector<std::vector<CallRecord>> match_by_name(std::span<Stray> batch) {
  std::ranges::sort(batch, {},
                    [](const Stray& stray) { return std::pair(stray.record.key, stray.record.rank); });
  return project(chunks_by(batch, [](const Stray& stray) { return stray.record.key; }),
                 [](std::span<const Stray> alike) { return project(alike, &Stray::record); });
}

}  // namespace

void split_all(Exchange& exchange, Matches matches, const Clocks& clocks, const SplitConsumer& consume) {
  std::vector<Stray> strays;
  for (const Members members : matches.collectives) {
    const CallRecord& first = members.front();
    const std::optional<SplitCollective> split = split_collective(members, clocks);
    if (split && (first.basis == MatchBasis::kSequence || std::ssize(members) == first.group_size)) {
      consume(members, *split);
    } else {
      add_strays(members, !split, clocks, strays);
    }
  }
  for (const auto& [records, disputed] :
       {std::pair(&matches.disputed, true), std::pair(&matches.alone, false)}) {
    for (const CallRecord& record : *records) {
      if (record.basis != MatchBasis::kSequence) add_strays({&record, 1}, disputed, clocks, strays);
    }
  }

  strays =
      route(exchange, std::move(strays), [&](const Stray& stray) { return owner_of(stray.batch, exchange); });
  std::ranges::sort(strays, {}, &Stray::batch);
  for (const std::span<Stray> batch : chunks_by(strays, &Stray::batch)) {
    const bool disputed = std::ranges::any_of(batch, &Stray::disputed);
    for (const std::vector<CallRecord>& members : disputed ? match_by_time(batch) : match_by_name(batch)) {
      if (members.size() < 2) continue;
      if (const std::optional<SplitCollective> split = split_collective(members, clocks))
        consume(members, *split);
    }
  }
}

}  // namespace lockstep::align
