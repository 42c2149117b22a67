#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "http/server.h"
#include "live/alert.h"
#include "live/alerts/board.h"
#include "live/alerts/courier.h"
#include "live/alerts/journal.h"

namespace lockstep::live {

struct OutletSettings {
  std::filesystem::path folder;
  // Each of these three is left out if it is empty.
  std::string metrics_listen;  // HOST:PORT
  std::string webhook;
  std::string remedy_command;

  Nanos remedy_limit = 60s;
  Nanos parting_limit = 5s;  // for what is still under way at the end
};

// Tells of each alert once: in the folder, on stderr, at /metrics, to the webhook and to the remedy. An
// outlet that fails costs a warning, and holds up no other.
class Outlets final : public AlertSink {
 public:
  // Throws UsageError for a bad address or URL, and Error if the folder or the port cannot be had.
  explicit Outlets(const OutletSettings& settings);
  ~Outlets() override;

  // Ends in /metrics; empty if nothing listens.
  [[nodiscard]] std::string metrics_url() const;

  [[nodiscard]] std::vector<Alert> left_standing() const override { return left_standing_; }
  void raise(const Alert& alert) override;
  void withdraw(const Alert& alert, Withdrawal reason) override;
  void show(std::vector<JobStatus> jobs) override { board_.show(std::move(jobs)); }

 private:
  std::unique_ptr<Courier> hire(Outlet outlet, Courier::Deliver deliver);
  void fail(Outlet outlet, std::string_view alert_id, std::string_view cause);

  Nanos parting_limit_;
  Board board_;  // outlives the threads below
  std::unique_ptr<Courier> webhook_, remedy_;
  std::optional<http::Server> server_;
  Journal journal_;
  std::vector<Alert> left_standing_;
};

}  // namespace lockstep::live
