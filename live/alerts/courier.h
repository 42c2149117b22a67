#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace lockstep::live {

struct Parcel {
  std::string alert_id;
  std::string key;  // by which the receiver can know a repeat
  std::string json;
};

// Delivers parcels in order, on a thread of its own, so that the sender never waits.
class Courier {
 public:
  static constexpr size_t kMostQueued = 1000;

  // Returns why it failed, or else nothing. It has to return soon after a request to stop.
  using Deliver = std::function<std::string(const Parcel&, const std::stop_token&)>;
  // Hears of each parcel that is not delivered, on either thread.
  using Complain = std::function<void(const Parcel&, std::string_view cause)>;

  Courier(Deliver deliver, Complain complain);

  void send(Parcel parcel);
  // Waits for what has been sent, and gives up on what is left at the deadline.
  void finish_by(std::chrono::steady_clock::time_point deadline);

 private:
  void work(const std::stop_token& stop);

  Deliver deliver_;
  Complain complain_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Parcel> queue_;  // the first is under way
  std::jthread thread_;
};

}  // namespace lockstep::live
