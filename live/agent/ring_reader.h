#pragma once

#include "live/agent/mapped_ring.h"
#include "live/report.h"

namespace lockstep::live {

// Turns one ring into reports. Whatever the ring holds, they are sound. For one thread at a time.
//
// Rows of the queue pass three marks: the probe's `head`, this reader's cursor, and `tail`, before which the
// collector has stored everything. Only `tail` is in the file, so a new reader starts from there.
class RingReader {
 public:
  static constexpr size_t kMostEndedCalls = 4096;  // in one report

  // The constructor and `read` throw Error if the ring is of no use.
  explicit RingReader(std::filesystem::path path);

  // The process, in this pid namespace, or 0 if it cannot be seen from here. Nothing once it has ended.
  [[nodiscard]] std::optional<pid_t> find_process();

  // What is new since the last one. Of the sample, it sets only kGone: in the last report of a process that
  // `find_process` found to have ended.
  [[nodiscard]] Report read();
  // Whether the last report stopped short of rows that can be read at once.
  [[nodiscard]] bool has_more() const { return has_more_; }

  void acknowledge(uint64_t stored_rows);
  // The next report starts from the first row that has not been acknowledged.
  void rewind();

  [[nodiscard]] RingId id() const { return rank_.ring; }
  [[nodiscard]] int32_t world_size() const { return rank_.world_size; }

 private:
  class Groups;

  [[nodiscard]] std::vector<ProbedCall> read_seats(probes::Ring& ring) const;
  void read_queue(probes::Ring& ring, Groups& groups, Report& report);
  void note_overdue_rows(uint64_t head);
  void skip_row();
  void warn_of_damage();

  RingFile file_;
  MappedRing mapped_;
  ProbedRank rank_;
  Nanos epoch_{};
  pid_t process_ = 0;
  bool is_gone_ = false;

  uint64_t tail_ = 0;
  uint64_t cursor_ = 0;
  uint64_t sent_ = 0;  // the rows from here to the cursor were skipped
  bool has_more_ = false;

  uint64_t overdue_ = 0;  // rows before this were claimed long enough ago to have been written
  uint64_t noted_head_ = 0;
  Nanos noted_at_{};

  int64_t skipped_rows_ = 0;
  uint64_t after_last_skipped_ = 0;
  bool has_warned_ = false;
};

}  // namespace lockstep::live
