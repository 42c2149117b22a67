#include "live/agent/ring_reader.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "core/error.h"
#include "live/agent/same_layout.h"
#include "live/clock.h"
#include "live/soundness.h"
#include "live/warn.h"

namespace lockstep::live {
namespace {

using probes::GroupRow;
using probes::kQueueRows;
using probes::Ring;
using probes::Slot;

constexpr Nanos kTimeToWriteRow = 1s;

template <size_t N>
std::string text_of(std::array<char, N> field) {
  return {field.data(), strnlen(field.data(), N)};
}

// Wraps around where a damaged ring's numbers would overflow.
Nanos since_epoch(Nanos time, Nanos epoch) {
  return time == 0ns ? time : Nanos(static_cast<uint64_t>(time.count()) + epoch.count());
}

// Nothing unless the slot had that stamp both before and after the copy.
std::optional<ProbedCall> copy_call(const Slot& slot, uint64_t stamp, Nanos epoch) {
  if (slot.stamp.load(std::memory_order_acquire) != stamp) return std::nullopt;
  auto call = std::bit_cast<ProbedCall>(slot.call);
  std::atomic_thread_fence(std::memory_order_acquire);
  if (slot.stamp.load(std::memory_order_relaxed) != stamp) return std::nullopt;
  for (Nanos* time : {&call.start, &call.awaited, &call.end}) *time = since_epoch(*time, epoch);
  return call;
}

std::optional<ProbedCall> copy_row(const Ring& ring, uint64_t row, Nanos epoch) {
  return copy_call(ring.queue[row % kQueueRows], row + 1, epoch);
}

// A seat's `end` is the last poll. The time since then is no waiting if it is long, and after very long the
// rank has turned to something else.
void account_for_polling(ProbedCall& call, Nanos now) {
  constexpr Nanos kSlowestPolling = 500ms;
  const Nanos last_poll = std::exchange(call.end, 0ns);
  if (last_poll < now - kSlowestPolling || call.awaited > last_poll) {
    call.awaited = 0ns;
  } else if (last_poll < now - Nanos(probes::kLongestTurnOfPollingNs)) {
    call.awaited += now - last_poll;
  }
}

// A call is queued before it leaves its seat, and its process can be stopped in between for any number of
// reports. So the last rows before this report's count too.
void forget_ended(const Ring& ring, Report& report) {
  constexpr uint64_t kEarlierRows = 64;
  if (report.open.empty()) return;
  std::vector<int64_t> ended;
  for (uint64_t row = report.first_row - std::min(report.first_row, kEarlierRows); row < report.first_row;
       ++row) {
    if (const auto call = copy_row(ring, row, 0ns)) ended.push_back(call->position);
  }
  for (const ProbedCall& call : report.ended) ended.push_back(call.position);
  std::ranges::sort(ended);
  std::erase_if(report.open,
                [&](const ProbedCall& call) { return std::ranges::binary_search(ended, call.position); });
}

}  // namespace

// The groups of one report.
class RingReader::Groups {
 public:
  explicit Groups(const Ring& ring) : ring_(ring) {}

  // Whether the call is sound. If so, its group will be listed.
  bool admit(const ProbedCall& call) {
    const ProbedGroup* group = find(call.group);
    return group != nullptr && is_sound(call, *group);
  }

  // Call it last, so that no call of the report is beyond its group's count.
  std::vector<ProbedGroup> list() {
    const int32_t claimed = std::clamp<int32_t>(ring_.groups.load(), 0, probes::kGroupRows);
    for (int32_t row = 0; row < claimed; ++row) {
      if (ring_.group_rows[row].state.load() == GroupRow::kJoined) find(static_cast<uint16_t>(row));
    }
    std::vector<ProbedGroup> groups;
    for (auto& [row, group] : found_) {
      group.entered = std::clamp<int64_t>(ring_.group_rows[row].entered.load(), 0, kMostRows);
      groups.push_back(std::move(group));
    }
    return groups;
  }

 private:
  const ProbedGroup* find(uint16_t row) {
    if (const auto known = found_.find(row); known != found_.end()) return &known->second;
    if (row >= probes::kGroupRows || ring_.group_rows[row].state.load() == GroupRow::kUnused) return nullptr;
    const GroupRow& written = ring_.group_rows[row];
    ProbedGroup group{.row = row,
                      .id = written.id,
                      .name = text_of(written.name),
                      .size = written.size,
                      .place = written.place,
                      .library = static_cast<Library>(written.library),
                      .entered = written.entered.load()};
    return is_sound(group) ? &(found_[row] = std::move(group)) : nullptr;
  }

  const Ring& ring_;
  std::map<uint16_t, ProbedGroup> found_;
};

RingReader::RingReader(std::filesystem::path path) : file_(std::move(path)), mapped_(file_) {
  const MappedRing::Visit visit(mapped_);
  const probes::Identity identity = visit.ring.identity;
  if (identity.magic != probes::kRingMagic) throw Error("it is not a ring of this version of Lockstep");
  rank_ = {.ring = RingId(identity.id),
           .job = text_of(identity.job),
           .launch = text_of(identity.launch),
           .host = text_of(identity.host),
           .rank = TraceRank(identity.rank),
           .world_size = identity.world_size};
  epoch_ = Nanos(identity.epoch_ns);
  process_ = static_cast<pid_t>(identity.pid);
  tail_ = visit.ring.tail.load();
  // The name also keeps a copy of a ring from passing for the ring.
  if (!is_sound(rank_) || file_.path().stem() != std::to_string(identity.id))
    throw Error("its header is damaged");
  rewind();
}

std::optional<pid_t> RingReader::find_process() {
  if (is_gone_) return std::nullopt;
  if (const std::optional<pid_t> holder = file_.holder()) return process_ = *holder;
  // A process that closes all of its descriptors gives up the lock, but not the mapping. A forked child has
  // the mapping under another pid, and a stranger that was given the same pid has none.
  is_gone_ = !file_.is_mapped_by(process_);
  return is_gone_ ? std::nullopt : std::optional(process_);
}

Report RingReader::read() {
  const MappedRing::Visit visit(mapped_);
  Ring& ring = visit.ring;
  // Before the calls, so that none comes after a report that says so.
  const bool is_closed = ring.closed.load();

  // A call goes from its seat to the queue, so in this order it cannot be missed.
  Report report{.rank = rank_, .open = read_seats(ring)};
  Groups groups(ring);
  read_queue(ring, groups, report);
  forget_ended(ring, report);
  const size_t unsound =
      std::erase_if(report.open, [&](const ProbedCall& call) { return !groups.admit(call); });
  if (unsound > 0) warn_of_damage();

  report.groups = groups.list();
  report.taken = since_epoch(steady_time(), epoch_);
  report.dropped = std::clamp<int64_t>(ring.dropped.load(), 0, kMostRows / 2) + skipped_rows_;
  report.unlisted = std::clamp(ring.unseated.load(), 0, INT32_MAX / 2) + static_cast<int32_t>(unsound);
  report.closed = is_closed && !report.is_behind;
  if (is_gone_ && !report.is_behind) report.sample.state = ProcessState::kGone;

  if (ring.identity.magic != probes::kRingMagic) throw Error("it has been cut short or written over");
  if (const std::optional<std::string_view> flaw = find_flaw(report)) throw Error(std::string(*flaw));
  return report;
}

std::vector<ProbedCall> RingReader::read_seats(Ring& ring) const {
  std::vector<ProbedCall> open;
  for (const Slot& seat : ring.seats) {
    const uint64_t stamp = seat.stamp.load(std::memory_order_relaxed);
    if (stamp == Slot::kFree || stamp == Slot::kBeingWritten) continue;
    std::optional<ProbedCall> call = copy_call(seat, stamp, epoch_);
    if (!call || static_cast<uint64_t>(call->position) + 1 != stamp) continue;
    if (call->end != 0ns) account_for_polling(*call, since_epoch(steady_time(), epoch_));
    open.push_back(*call);
  }
  std::ranges::sort(open, {}, &ProbedCall::position);
  const auto doubled = std::ranges::unique(open, {}, &ProbedCall::position);
  open.erase(doubled.begin(), doubled.end());
  return open;
}

// A report's rows are consecutive, so it ends before a row that has to be skipped.
void RingReader::read_queue(Ring& ring, Groups& groups, Report& report) {
  const uint64_t head = ring.head.load(std::memory_order_acquire);
  if (head < cursor_ || head > kMostRows || head - tail_ > kQueueRows)
    throw Error("its queue has been cut short or written over");
  note_overdue_rows(head);

  bool is_being_written = false;
  while (cursor_ < head && report.ended.size() < kMostEndedCalls) {
    std::optional<ProbedCall> call = copy_row(ring, cursor_, epoch_);
    if (call && call->end != 0ns && groups.admit(*call)) {
      if (skipped_rows_ > 0 && cursor_ == after_last_skipped_) call->flags |= ProbedCall::kAfterGap;
      report.ended.push_back(*call);
      sent_ = ++cursor_;
      continue;
    }
    // The last row is in nobody's way, however long its writer is stopped.
    is_being_written = !call && !is_gone_ && (cursor_ >= overdue_ || cursor_ + 1 == head);
    if (is_being_written || !report.ended.empty()) break;
    // A process that is killed may well leave a row unwritten.
    if (call || !is_gone_) warn_of_damage();
    skip_row();
  }
  report.first_row = cursor_ - report.ended.size();
  has_more_ = cursor_ < head && !is_being_written;
  // The call of a row that is being written still has its seat.
  report.is_behind = head - cursor_ > (is_being_written ? 1 : 0);
}

void RingReader::note_overdue_rows(uint64_t head) {
  const Nanos now = steady_time();
  if (now - noted_at_ < kTimeToWriteRow) return;
  overdue_ = std::exchange(noted_head_, head);
  noted_at_ = now;
}

void RingReader::skip_row() {
  if (++cursor_ <= after_last_skipped_) return;  // it was counted before a rewind
  after_last_skipped_ = cursor_;
  ++skipped_rows_;
}

void RingReader::warn_of_damage() {
  if (std::exchange(has_warned_, true)) return;
  warn(fmt::format(
      "{}, of rank {}, holds damaged calls, which count as dropped. Check what else writes to it.",
      file_.path().string(), rank_.rank.value));
}

void RingReader::acknowledge(uint64_t stored_rows) {
  tail_ = stored_rows >= sent_ ? cursor_ : std::max(tail_, stored_rows);
  MappedRing::Visit(mapped_).ring.tail.store(tail_, std::memory_order_release);
}

void RingReader::rewind() { cursor_ = sent_ = tail_; }

}  // namespace lockstep::live
