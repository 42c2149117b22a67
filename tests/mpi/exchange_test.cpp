// Runs under mpirun, on three processes.
#include <gmock/gmock.h>

#include <thread>

#include "core/file.h"
#include "core/messages.h"
#include "core/units.h"
#include "mpi/mpi_exchange.h"
#include "mpi/session.h"
#include "schedulers/work_queue.h"

namespace lockstep::mpi {
namespace {

std::string message(size_t from, size_t to) {
  std::string text;
  for (size_t i = 0; i < 37 * from * (to + 1); ++i) text += static_cast<char>('a' + ((i + from) % 26));
  return text;
}

TEST(MpiExchange, DeliversMessagesThatTakeManyRounds) {
  MpiExchange exchange(16);
  ASSERT_EQ(exchange.size(), 3);
  const size_t self = exchange.self().index();
  EXPECT_THAT(exchange.all_to_all({message(self, 0), message(self, 1), message(self, 2)}),
              ::testing::ElementsAre(message(0, self), message(1, self), message(2, self)));
  EXPECT_EQ(exchange.broadcast(exchange.is_root() ? message(2, 2) : ""), message(2, 2));
}

TEST(MpiExchange, AFailureOnOneProcessReachesAll) {
  MpiExchange exchange;
  const auto fail_on_last = [&] {
    if (exchange.self() == ProcessId(2)) throw Error("disk full");
  };
  EXPECT_THAT([&] { agree_on(exchange, fail_on_last); },
              ::testing::ThrowsMessage<AgreedFailure>(::testing::StrEq("disk full")));
}

// The process that draws task 0 is stuck in it until every other task is done. Any fixed division of the
// tasks would leave some of them to that process, and never finish.
TEST(WorkQueue, OthersTakeOverFromAStuckProcess) {
  constexpr size_t kTasks = 30;
  MpiExchange exchange;
  const TemporaryDirectory own;
  const std::filesystem::path done = broadcast(exchange, own.path().string());
  const auto count_done = [&] { return std::distance(std::filesystem::directory_iterator(done), {}); };

  std::vector<size_t> mine;
  schedulers::run_tasks({exchange}, std::vector<int64_t>(kTasks), [&](size_t task) {
    while (task == 0 && count_done() < static_cast<ptrdiff_t>(kTasks) - 1) std::this_thread::sleep_for(1ms);
    File::create(done / std::to_string(task));
    mine.push_back(task);
  });

  EXPECT_TRUE(std::ranges::count(mine, 0) == 0 || mine.size() == 1);
  EXPECT_EQ(gather_everywhere(exchange, mine).size(), kTasks);
}

}  // namespace
}  // namespace lockstep::mpi

int main(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  const lockstep::mpi::Session session;
  return RUN_ALL_TESTS();
}
