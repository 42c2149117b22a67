#include "whatif/shared_ports.h"

#include <algorithm>
#include <utility>

namespace lockstep::whatif {

void SharedPorts::adjust(uint32_t transfer, Nanos now) {
  Flow& flow = flows_[transfer];
  int64_t users = kMostUsers;
  while (users > 1 && flow.ports_with[users] == 0) --users;
  if (users == flow.users) return;
  flow.end = now + (flow.end - now) * users / std::exchange(flow.users, users);
  ends_.emplace(flow.end, transfer);
}

// For those that go on using the port.
void SharedPorts::count_users(uint32_t port, size_t before, size_t after, Nanos now) {
  if (std::min(before, after) >= kMostUsers) return;
  for (const uint32_t user : users_[port]) {
    --flows_[user].ports_with[before];
    ++flows_[user].ports_with[after];
    adjust(user, now);
  }
}

void SharedPorts::begin(uint32_t transfer, std::span<const uint32_t> ports, Nanos work, Nanos now) {
  Flow& flow = flows_[transfer] = {.end = now + work};
  ends_.emplace(flow.end, transfer);
  bool is_alone = true;
  for (const uint32_t port : ports) {
    const size_t others = users_[port].size();
    count_users(port, others, others + 1, now);
    users_[port].push_back(transfer);
    ++flow.ports_with[std::min(others + 1, kMostUsers)];
    is_alone = is_alone && others == 0;
  }
  if (!is_alone) adjust(transfer, now);
}

std::optional<std::pair<Nanos, uint32_t>> SharedPorts::next() {
  while (!ends_.empty() && flows_[ends_.top().second].end != ends_.top().first) ends_.pop();
  return ends_.empty() ? std::nullopt : std::optional(ends_.top());
}

void SharedPorts::end(uint32_t transfer, std::span<const uint32_t> ports) {
  const Nanos now = std::exchange(flows_[transfer].end, Nanos::max());
  for (const uint32_t port : ports) {
    users_[port].erase(std::ranges::find(users_[port], transfer));
    count_users(port, users_[port].size() + 1, users_[port].size(), now);
  }
}

}  // namespace lockstep::whatif
