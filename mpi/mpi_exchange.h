#pragma once

#include "core/exchange.h"

namespace lockstep::mpi {

// The exchange over MPI_COMM_WORLD, which must be open. An MPI error ends the job, as is MPI's default.
class MpiExchange final : public Exchange {
 public:
  // Large exchanges go in rounds, in each of which a process sends and receives at most `round_bytes`. That
  // bounds MPI's buffers and keeps its 32-bit counts from overflowing.
  explicit MpiExchange(size_t round_bytes = size_t{64} << 20);

  [[nodiscard]] ProcessId self() const override { return self_; }
  [[nodiscard]] size_t size() const override { return size_; }

  std::vector<Bytes> all_to_all(std::vector<Bytes> outgoing) override;
  Bytes broadcast(Bytes bytes) override;
  void post(ProcessId to, int64_t value) override;
  std::optional<Letter> poll() override;

 private:
  ProcessId self_;
  size_t size_ = 1;
  size_t round_bytes_;
};

}  // namespace lockstep::mpi
