#include "probes/nccl/tuned_class.h"

#include <atomic>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <thread>

#include "probes/launch.h"
#include "probes/nccl/knobs.h"
#include "probes/nccl/table.h"

namespace lockstep::probes::nccl {
namespace {

constexpr std::chrono::milliseconds kBetweenAttempts(10);
constexpr int kAttemptsBeforeWarning = 100;
// Raise it when plans, letters or the knobs' values change.
constexpr int kFormat = 1;

std::string shared_folder() {
  if (tuner::is_asked_to_tune()) return std::string(first_set({tuner::kFolderVariable}, "")) + "/agreement";
  return std::string(table_path()) + ".agreement";
}

// It holds all that members must have in common. Any that differ never meet, and so keep the default.
std::string board_name(const TunedClass::Terms& terms) {
  std::array<char, 128> name{};
  std::snprintf(name.data(), name.size(), "%" PRIx64 "-%s-%d-of%d-cells%x-chunks%d-v%d", terms.calls.group,
                terms.calls.operation.c_str(), terms.calls.size_class, terms.calls.ranks, terms.allowed_cells,
                terms.has_chunks ? 1 : 0, kFormat);
  return name.data();
}

double epoch_seconds() {
  const std::string_view text = first_set({"LOCKSTEP_TUNE_EPOCH_MS"}, "");
  unsigned milliseconds = 50;
  std::from_chars(text.begin(), text.end(), milliseconds);
  return milliseconds / 1e3;
}

void warn_once(std::atomic_flag& has_warned, const char* text, const char* detail) {
  if (!has_warned.test_and_set()) std::fprintf(stderr, "lockstep: %s: %s\n", text, detail);
}

}  // namespace

std::string_view table_path() { return first_set({"LOCKSTEP_TUNE_TABLE"}, ""); }

TunedClass::TunedClass(const Terms& terms)
    : board_(shared_folder(), board_name(terms), terms.place), member_(board_) {
  static constinit std::atomic_flag has_warned;
  if (!member_.is_seated()) {
    warn_once(has_warned,
              "NCCL keeps its defaults, since this folder cannot be written or an earlier job has used it; "
              "set LOCKSTEP_TUNE to an empty folder that all hosts share",
              board_.folder().c_str());
  } else if (terms.place == 0) {
    take_lead(terms);
  }
}

void TunedClass::take_lead(const Terms& terms) noexcept try {
  const agreement::Leader::Terms leaders{terms.calls.ranks, terms.measure, epoch_seconds()};
  tuner::Space space = space_of(terms.allowed_cells, terms.has_chunks);
  if (table_path().empty()) {
    leader_.emplace(board_, leaders, tuner::Tuner(std::move(space), tuner::budget_from_environment()));
    report_.emplace(terms.calls);
  } else {
    // Only the leader reads the table, so it does not matter what the others would have found there.
    leader_.emplace(board_, leaders, setting_in_table(std::string(table_path()), terms.calls, space));
  }
} catch (const std::exception& error) {
  static constinit std::atomic_flag has_warned;
  warn_once(has_warned, "NCCL keeps its defaults", error.what());
  leader_.reset();
}

agreement::Turn TunedClass::next_turn() noexcept {
  for (int64_t attempt = 1;; ++attempt) {
    if (const std::optional<agreement::Turn> turn = member_.next_turn()) {
      if (leader_) lead(*turn);
      return *turn;
    }
    if (attempt == kAttemptsBeforeWarning) {
      std::fprintf(stderr, "lockstep: a collective waits until %s can be reached again\n",
                   board_.folder().c_str());
    }
    std::this_thread::sleep_for(kBetweenAttempts);
  }
}

void TunedClass::lead(const agreement::Turn& turn) noexcept try {
  const std::chrono::duration<double> age = std::chrono::steady_clock::now() - start_;
  if (leader_->lead(member_, turn, age.count())) report_->update(*leader_->tuner());
} catch (const std::exception&) {
  leader_.reset();
}

void TunedClass::flush_report() noexcept try {
  if (leader_ && report_) report_->flush(*leader_->tuner());
} catch (const std::exception&) {
  report_.reset();
}

}  // namespace lockstep::probes::nccl
