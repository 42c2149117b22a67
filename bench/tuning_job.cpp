// A job for bench/tuning.py. Each step relaxes a field, and then runs one collective on it.
//
// usage: tuning_job COLLECTIVE BYTES, with a command on each line of rank 0's input:
//   steps N               runs N steps as any program would
//   compare N WAY...      runs N turns, in which each way has a block of steps, in a new order each turn
// A way is `tuned` (MPI_Name), `default` (PMPI_Name, which no tuner sees) or ALGORITHM,SEGMENT,FAN_OUT. Each
// command is answered by a line of JSON: for each way, its blocks' transfer and step times. One host only.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <random>
#include <sstream>
#include <vector>

namespace {

constexpr int kStepsInBlock = 4;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int exchange_variable(const std::string& name, int value) {
  int index = 0;
  int count = 0;
  int before = 0;
  MPI_T_cvar_handle handle{};
  if (MPI_T_cvar_get_index(name.c_str(), &index) != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count);
  MPI_T_cvar_read(handle, &before);
  if (MPI_T_cvar_write(handle, &value) != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_T_cvar_handle_free(&handle);
  return before;
}

struct Way {
  std::string name;
  MPI_Comm comm = MPI_COMM_WORLD;
  std::ostringstream blocks;
};

class Job {
 public:
  Job(std::string collective, int bytes)
      : collective_(std::move(collective)), field_(bytes / sizeof(float), 1), result_(field_.size()) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
  }

  void serve() {
    for (std::array<char, 4096> line{};; line = {}) {
      if (rank_ == 0) std::cin.getline(line.data(), line.size());
      PMPI_Bcast(line.data(), line.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
      std::istringstream words(line.data());
      std::string command;
      int count = 0;
      if (!(words >> command >> count)) return;
      for (int step = 0; command == "steps" && step < count; ++step) {
        compute();
        communicate(MPI_COMM_WORLD, true);
      }
      std::vector<Way> ways;
      for (std::string name; words >> name;) ways.push_back({name, communicator_for(name)});
      compare(ways, count);
    }
  }

 private:
  [[nodiscard]] MPI_Comm communicator_for(const std::string& way) const {
    std::array<int, 3> values{};
    if (std::sscanf(way.c_str(), "%d,%d,%d", values.data(), &values[1], &values[2]) != 3)
      return MPI_COMM_WORLD;
    const auto exchange_all = [&] {
      const std::string name = "coll_tuned_" + collective_ + "_algorithm";
      values = {exchange_variable(name, values[0]), exchange_variable(name + "_segmentsize", values[1]),
                exchange_variable(name + "_chain_fanout", values[2])};
    };
    MPI_Comm comm{};
    exchange_all();
    PMPI_Comm_dup(MPI_COMM_WORLD, &comm);
    exchange_all();
    return comm;
  }

  void compute() {
    for (size_t i = 1; i < field_.size(); ++i) field_[i] = (field_[i - 1] + field_[i]) / 2;
  }

  void communicate(MPI_Comm comm, bool is_tuned) {
    const auto count = static_cast<int>(field_.size());
    if (collective_ == "allreduce") {
      (is_tuned ? MPI_Allreduce : PMPI_Allreduce)(field_.data(), result_.data(), count, MPI_FLOAT, MPI_SUM,
                                                  comm);
    } else if (collective_ == "bcast") {
      (is_tuned ? MPI_Bcast : PMPI_Bcast)(field_.data(), count, MPI_FLOAT, 0, comm);
    } else {
      (is_tuned ? MPI_Allgather : PMPI_Allgather)(field_.data(), count / ranks_, MPI_FLOAT, result_.data(),
                                                  count / ranks_, MPI_FLOAT, comm);
    }
  }

  void time_block(Way& way) {
    std::array<std::array<double, 2>, kStepsInBlock> calls{};  // their starts and ends
    PMPI_Barrier(MPI_COMM_WORLD);
    const double start = now();
    for (auto& [arrival, end] : calls) {
      compute();
      arrival = now();
      communicate(way.comm, way.name == "tuned");
      end = now();
    }
    PMPI_Allreduce(MPI_IN_PLACE, calls.data(), 2 * kStepsInBlock, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    double transfers = 0;
    for (const auto& [arrival, end] : calls) transfers += end - arrival;
    way.blocks << (way.blocks.tellp() > 0 ? ",[" : "[") << transfers / kStepsInBlock << ','
               << (calls.back()[1] - start) / kStepsInBlock << ']';
  }

  void compare(std::vector<Way>& ways, int turns) {
    for (int turn = 0; turn < turns && !ways.empty(); ++turn) {
      std::ranges::shuffle(ways, random_);
      for (Way& way : ways) time_block(way);
    }
    std::string answer;
    for (Way& way : ways) {
      answer += (answer.empty() ? "\"" : ",\"") + way.name + "\":[" + way.blocks.str() + ']';
      if (way.comm != MPI_COMM_WORLD) PMPI_Comm_free(&way.comm);
    }
    if (rank_ == 0) std::cout << '{' << answer << "}\n" << std::flush;
  }

  std::string collective_;
  std::vector<float> field_;
  std::vector<float> result_;
  int rank_ = 0;
  int ranks_ = 0;
  std::mt19937 random_;  // the same on all ranks
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  int level = 0;
  MPI_Init(&argc, &argv);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  Job(argv[1], std::atoi(argv[2])).serve();
  MPI_T_finalize();
  MPI_Finalize();
}
