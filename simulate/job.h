#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "simulate/ids.h"

// What to simulate, as the user gives it. docs/simulator.md describes each setting.
namespace lockstep::simulate {

// The settings make no sense. Nothing has been written.
class BadJob : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

inline constexpr int kMaxRanks = 16384;

enum class Schedule { kOneForwardOneBackward, kGPipe };

// Named for the year in which PyTorch wrote it.
enum class Format {
  k2023,  // whole microseconds, and no arguments on collectives
  k2024,
  k2026,  // adds `Seq`
};

enum class FaultKind { kCompute, kData, kHost, kPause, kNetwork, kFlap, kStage, kImbalance };

struct FaultNames {
  std::string_view option;
  std::string_view truth;
  std::string_view finding_kind;
  std::string_view finding_cause;
};
const FaultNames& names_of(FaultKind kind);

struct Target {
  enum class Unit { kRank, kHost, kStage, kReplica };

  Unit unit = Unit::kRank;
  std::vector<int> numbers;  // sorted
};

struct Fault {
  FaultKind kind = FaultKind::kCompute;
  Target target;
  double size = 0;
  Step first_step;
};

struct Recording {
  Format format = Format::k2024;
  bool without_pg_config = false;
  double clock_skew_ms = 0;
  double clock_drift_ppm = 0;
  int stagger = 0;  // the most steps by which a rank starts late
  bool own_step_numbers = false;
  std::vector<int> missing_ranks;  // sorted
  double lost_kernel_share = 0;
  int captures = 1;
};

struct Job {
  int tensor = 1;
  int pipeline = 1;
  int data = 1;
  int expert = 1;
  int ranks_per_host = 8;
  bool pipeline_before_data = false;
  // What gets through NVLink within a host, and through each device's 400 Gbit/s adapter.
  double scale_up_gbps = 2880;
  double scale_out_gbps = 360;

  bool serving = false;
  Schedule schedule = Schedule::kOneForwardOneBackward;
  bool coalesced = false;
  bool overlap = false;
  int layers = 2;  // in each stage
  int microbatches = 4;
  int tokens = 8192;  // in a microbatch, or at most in a prefill
  int steps = 8;      // recorded by each rank in each capture

  uint64_t seed = 1;
  double noise = 1;
  Recording recording;
  std::vector<Fault> faults;

  [[nodiscard]] int ranks() const { return tensor * pipeline * data; }
};

// Reads "3,8-11".
std::vector<int> parse_numbers(std::string_view text);

// Reads KIND:WHO:SIZE[:FIRST_STEP].
Fault parse_fault(std::string_view text);

}  // namespace lockstep::simulate
