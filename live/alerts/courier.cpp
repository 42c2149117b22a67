#include "live/alerts/courier.h"

namespace lockstep::live {

Courier::Courier(Deliver deliver, Complain complain)
    : deliver_(std::move(deliver)),
      complain_(std::move(complain)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Courier::send(Parcel parcel) {
  std::unique_lock lock(mutex_);
  if (queue_.size() >= kMostQueued) {
    lock.unlock();
    complain_(parcel, "too many earlier ones are waiting");
    return;
  }
  queue_.push_back(std::move(parcel));
  changed_.notify_all();
}

void Courier::finish_by(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return queue_.empty(); });
  thread_.request_stop();
}

void Courier::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); })) {
    const Parcel& parcel = queue_.front();
    lock.unlock();
    const std::string cause = stop.stop_requested() ? "the collector ended first" : deliver_(parcel, stop);
    if (!cause.empty()) complain_(parcel, cause);
    lock.lock();
    queue_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace lockstep::live
