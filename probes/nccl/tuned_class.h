#pragma once

#include "probes/agreement/folder_board.h"
#include "probes/agreement/leader.h"
#include "probes/tuner/report.h"

namespace lockstep::probes::nccl {

// The tuning.json that LOCKSTEP_TUNE_TABLE names, or nothing.
std::string_view table_path();

// One member's part in tuning one class of a communicator's calls. One thread at a time.
class TunedClass {
 public:
  struct Terms {
    tuner::CallClass calls;
    int place = 0;
    agreement::Measure measure = agreement::Measure::kShortest;
    uint32_t allowed_cells = 0;
    bool has_chunks = false;
  };

  explicit TunedClass(const Terms& terms);
  TunedClass(const TunedClass&) = delete;
  TunedClass& operator=(const TunedClass&) = delete;

  // Waits while the folder cannot be reached.
  agreement::Turn next_turn() noexcept;
  void record(const agreement::Sample& sample) { member_.record(sample); }
  void flush_report() noexcept;

 private:
  void take_lead(const Terms& terms) noexcept;
  void lead(const agreement::Turn& turn) noexcept;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  agreement::FolderBoard board_;
  agreement::Member member_;
  std::optional<agreement::Leader> leader_;
  std::optional<tuner::Report> report_;
};

}  // namespace lockstep::probes::nccl
