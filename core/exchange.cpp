#include "core/exchange.h"

#include "core/messages.h"

namespace lockstep {

void agree_on(Exchange& exchange, const std::function<void()>& work) {
  std::vector<std::pair<std::string, bool>> failures;
  try {
    work();
  } catch (const UsageError& error) {
    failures.emplace_back(error.what(), true);
  } catch (const std::exception& error) {
    failures.emplace_back(error.what(), false);
  }
  failures = gather(exchange, std::move(failures));
  failures.resize(std::min<size_t>(failures.size(), 1));
  failures = broadcast(exchange, std::move(failures));
  if (!failures.empty()) throw AgreedFailure(failures.front().first, failures.front().second);
}

}  // namespace lockstep
