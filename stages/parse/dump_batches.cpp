#include "stages/parse/dump_batches.h"

#include <algorithm>
#include <iterator>

namespace lockstep::parse {
namespace {

bool same_batch(const RecordedCall& a, const RecordedCall& b) {
  return a.group == b.group && a.sequence == b.sequence && is_point_to_point(a.op) == is_point_to_point(b.op);
}

}  // namespace

// Where the batch that ends just before `end` begins.
size_t DumpBatches::batch_before(size_t end, size_t limit) const {
  size_t begin = end - 1;
  while (begin > limit && same_batch(record_.calls[begin - 1], record_.calls[end - 1])) --begin;
  return begin;
}

bool DumpBatches::close(const RecordedCall& marker) {
  std::vector<RecordedCall>& calls = record_.calls;
  const size_t open = marked_ends_.empty() ? 0 : marked_ends_.back();
  if (calls.size() == open || calls.back().group != marker.group || !calls.back().pending()) return false;
  for (size_t i = batch_before(calls.size(), open); i < calls.size(); ++i) calls[i].state = marker.state;
  marked_ends_.push_back(calls.size());
  return true;
}

int64_t DumpBatches::completed_in(int32_t group) const {
  const auto found = completed_.find(group);
  return found == completed_.end() ? kUnknownCount : found->second;
}

// The status holds the number of whichever kind of call ended last. One that is beyond the group's
// collectives is a transfer's, or that of a collective later than all entries.
bool DumpBatches::is_beyond_collectives(int32_t group) const {
  return completed_in(group) > record_.groups[group].entered;
}

// The entries that share a number and have no marker: each is a batch, or a call that was made alone.
std::vector<DumpBatches::Batch> DumpBatches::unmarked_batches() const {
  std::vector<Batch> batches;
  for (size_t end = record_.calls.size(); end > 0;) {
    const size_t begin = batch_before(end, 0);
    if (!std::ranges::binary_search(marked_ends_, end))
      batches.push_back(std::span(record_.calls).subspan(begin, end - begin));
    end = begin;
  }
  return batches;
}

// A batch of one looks like a plain send or receive, which may well be pending while later calls finish. So
// its group has to be known for batches: by a marker, a longer batch, or an entry that outlived its work.
std::set<int32_t> DumpBatches::batching_groups(std::span<const Batch> unmarked) const {
  std::set<int32_t> groups;
  for (const size_t end : marked_ends_) groups.insert(record_.calls[end - 1].group);
  for (const Batch batch : unmarked) {
    const RecordedCall& call = batch.back();
    if (batch.size() > 1 || (is_beyond_collectives(call.group) && call.sequence == completed_in(call.group)))
      groups.insert(call.group);
  }
  return groups;
}

void DumpBatches::close_unmarked(bool only_unfinished) {
  const std::vector<Batch> unmarked = unmarked_batches();
  const std::set<int32_t> batching = batching_groups(unmarked);
  for (const Batch batch : unmarked) {
    const RecordedCall& call = batch.back();
    const bool is_last = &call == &record_.calls.back();
    const bool is_counted = call.sequence <= completed_in(call.group);
    bool finished = is_last ? is_counted : std::next(&call)->position > call.position + 1;
    if (batch.size() == 1) {
      finished = finished && only_unfinished && is_point_to_point(call.op) && batching.contains(call.group) &&
                 (is_beyond_collectives(call.group) ? is_counted : !is_last);
    }
    if (!finished) continue;
    for (RecordedCall& member : batch) member.state = CallState::kFinished;
  }
}

}  // namespace lockstep::parse
