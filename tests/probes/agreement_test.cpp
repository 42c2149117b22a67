// The agreement among simulated members, whose every operation on the board may be delayed or lost.

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <deque>
#include <random>

#include "probes/agreement/leader.h"

namespace lockstep::probes::agreement {
namespace {

constexpr size_t kCalls = 3000;
constexpr size_t kNever = SIZE_MAX;
constexpr tuner::Setting kBest{false, {1}};

struct Faults {
  uint32_t seed = 1;
  int members = 3;
  size_t calls = kCalls;
  int percent_lost = 0;               // of operations, and again of their results
  int percent_late = 0;               // of writes, which then take effect in any order
  int longest_sprint = 1;             // calls that one member makes while the others stand still
  size_t timing_lag = 0;              // calls
  size_t leader_dies_at = kNever;     // its own call; its process goes on as a member
  size_t collector_dies_at = kNever;  // from then on, no letter is delivered
  bool last_member_is_elsewhere = false;
  bool switches_on_arrival = false;  // the naive protocol: no member ever closes a register
};

struct Storage {
  std::set<int> seats;
  std::map<Epoch, Register> registers;
  std::map<int, Letter> letters;
};

class Network {
 public:
  explicit Network(const Faults& chosen) : faults(chosen), random_(chosen.seed) {}

  size_t below(size_t limit) { return random_() % limit; }
  bool loses() { return std::cmp_less(below(100), faults.percent_lost); }

  // Returns whether the writer hears that it is done.
  bool write(std::function<void()> effect) {
    if (loses()) return false;
    if (std::cmp_less(below(100), faults.percent_late)) {
      late_.push_back(std::move(effect));
      return false;
    }
    effect();
    return !loses();
  }

  void deliver_one() {
    if (late_.empty()) return;
    std::swap(late_[below(late_.size())], late_.back());
    late_.back()();
    late_.pop_back();
  }

  const Faults faults;
  bool has_collector = true;
  int operations = 0;  // on registers

 private:
  std::mt19937 random_;
  std::vector<std::function<void()>> late_;
};

class FaultyBoard final : public Board {
 public:
  FaultyBoard(Network& network, Storage& storage, int member)
      : network_(network), storage_(storage), member_(member) {}

  // Seldom lost, or few jobs would be tuned at all.
  bool take_seat() override {
    return storage_.seats.insert(member_).second && (network_.below(10) != 0 || !network_.loses());
  }
  bool leader_is_seated() override { return storage_.seats.contains(0) && !network_.loses(); }
  void offer(Epoch epoch, const Plan& plan) override {
    network_.write([=, this] { storage_.registers.emplace(epoch, plan); });
  }
  std::optional<Register> close(Epoch epoch) override {
    ++network_.operations;
    const bool is_naive = network_.faults.switches_on_arrival;
    if (!is_naive) network_.write([=, this] { storage_.registers.emplace(epoch, std::nullopt); });
    if (network_.loses()) return std::nullopt;
    if (storage_.registers.contains(epoch)) return std::make_optional(storage_.registers[epoch]);
    return is_naive ? std::make_optional(Register()) : std::nullopt;
  }
  void erase(Epoch epoch) override {
    network_.write([=, this] { storage_.registers.erase(epoch); });
  }
  void post(const Letter& letter) override {
    if (network_.has_collector) network_.write([=, this] { storage_.letters[member_] = letter; });
  }
  std::optional<Letter> letter_from(int member) override {
    if (!storage_.letters.contains(member) || (network_.below(4) == 0 && network_.loses()))
      return std::nullopt;
    return storage_.letters[member];
  }

 private:
  Network& network_;
  Storage& storage_;
  int member_;
};

class Process {
 public:
  Process(Network& network, Storage& storage, int place)
      : network_(network), board_(network, storage, place), member_(board_) {
    if (place == 0 && member_.is_seated()) {
      leader_.emplace(board_, Leader::Terms{network.faults.members},
                      tuner::Tuner(tuner::Space{{{"algorithm", {"slow", "fast", "slower"}}}}));
    }
  }

  void try_call() {
    if (used.size() == network_.faults.calls) return;
    if (used.size() == network_.faults.leader_dies_at) leader_.reset();
    if (used.size() == network_.faults.collector_dies_at) network_.has_collector = false;
    const std::optional<Turn> turn = member_.next_turn();
    if (!turn) return;
    if (leader_) leader_->lead(member_, *turn, static_cast<double>(used.size()));
    used.push_back(turn->setting);
    for (queued_.push_back(*turn); queued_.size() > network_.faults.timing_lag; queued_.pop_front()) {
      const Turn& done = queued_.front();
      const double seconds = done.setting == kBest ? 1e-3 : 2e-3;
      if (done.is_timed) member_.record({done.epoch, static_cast<uint32_t>(done.call), 0, {1, seconds}});
    }
  }

  std::vector<tuner::Setting> used;

 private:
  Network& network_;
  FaultyBoard board_;
  Member member_;
  std::optional<Leader> leader_;
  std::deque<Turn> queued_;
};

struct History {
  bool all_finished = false;
  bool all_agree = false;
  std::vector<tuner::Setting> used;  // by the leader's process
  int operations = 0;

  [[nodiscard]] bool has_switched() const {
    return std::ranges::any_of(used, [](const tuner::Setting& setting) { return !setting.is_default; });
  }
};

History run_job(const Faults& faults, Storage& storage) {
  Network network(faults);
  Storage elsewhere;
  std::deque<Process> processes;
  for (int place = 0; place < faults.members; ++place) {
    const bool is_elsewhere = faults.last_member_is_elsewhere && place == faults.members - 1;
    processes.emplace_back(network, is_elsewhere ? elsewhere : storage, place);
  }
  const auto all_finished = [&] {
    return std::ranges::all_of(processes,
                               [&](const Process& process) { return process.used.size() == faults.calls; });
  };
  for (size_t round = 0; round < 10 * faults.calls && !all_finished(); ++round) {
    for (Process& process : processes) {
      for (size_t calls = 1 + network.below(faults.longest_sprint); calls > 0; --calls) process.try_call();
    }
    if (network.below(4) == 0) network.deliver_one();
  }
  const std::vector<tuner::Setting>& used = processes.front().used;
  return {all_finished(), std::ranges::count(processes, used, &Process::used) == faults.members, used,
          network.operations};
}

History run_job(const Faults& faults) {
  Storage storage;
  return run_job(faults, storage);
}

Faults faults_of(uint32_t seed) {
  std::mt19937 random(seed);
  const auto one_of = [&]<class Value>(std::initializer_list<Value> values) {
    return values.begin()[random() % values.size()];
  };
  return {.seed = seed,
          .members = one_of({2, 3, 5}),
          .percent_lost = one_of({0, 5, 40}),
          .percent_late = one_of({0, 10, 60}),
          .longest_sprint = one_of({1, 4, 30, 300}),
          .timing_lag = one_of({size_t{0}, size_t{3}, size_t{50}}),
          .leader_dies_at = one_of({kNever, size_t{random() % kCalls}}),
          .collector_dies_at = one_of({kNever, size_t{random() % kCalls}}),
          .last_member_is_elsewhere = random() % 10 == 0};
}

TEST(Agreement, AllMembersFinishAndUseTheSameSettingInEveryCall) {
  int jobs = 0;
  int switched = 0;
  EXPECT_TRUE(rc::check([&] {
    // Every second job finds what the one before has left.
    Storage storage;
    const auto seed = *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint32_t>());
    for (uint32_t launch = 0; launch < 4; ++launch) {
      if (launch % 2 == 0) storage = {};
      Faults faults = faults_of(seed + launch);
      faults.members = faults_of(seed + (launch / 2 * 2)).members;
      const History history = run_job(faults, storage);
      RC_ASSERT(history.all_finished);
      RC_ASSERT(history.all_agree);
      jobs += launch % 2 == 0 ? 1 : 0;
      switched += history.has_switched() ? 1 : 0;
    }
  }));
  EXPECT_GT(switched, jobs / 3) << "too few jobs put the protocol to the test";
}

TEST(Agreement, TheSameFaultsCatchAProtocolThatSwitchesOnArrival) {
  int caught = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Faults faults = faults_of(seed);
    faults.switches_on_arrival = true;
    caught += run_job(faults).all_agree ? 0 : 1;
  }
  EXPECT_GE(caught, 10);
}

TEST(Agreement, WithoutFaultsAllSettleOnTheBestAndFewRegistersAreKept) {
  Storage storage;
  const History history = run_job({}, storage);
  EXPECT_TRUE(history.all_agree);
  EXPECT_EQ(std::count(history.used.end() - 300, history.used.end(), kBest), 300);
  EXPECT_LE(storage.registers.size(), 3);
}

TEST(Agreement, MembersThatRunAheadOfOffersAndTimingsStillSettle) {
  const History history = run_job({.calls = 10'000, .longest_sprint = 4, .timing_lag = 20});
  EXPECT_TRUE(history.all_agree);
  EXPECT_EQ(std::count(history.used.end() - 2000, history.used.end(), kBest), 2000);
}

TEST(Agreement, ALeaderThatDiesInMidSearchLeavesTheDefaultAndTheBoardIsSeldomTouched) {
  const History history = run_job({.leader_dies_at = 40});
  EXPECT_TRUE(history.has_switched());
  EXPECT_EQ(std::count(history.used.begin() + 60, history.used.end(), tuner::Setting()), kCalls - 60);
  EXPECT_LE(history.operations, 3 * 14);
}

TEST(Agreement, NobodySwitchesUnlessAllShareTheBoard) {
  const History history = run_job({.last_member_is_elsewhere = true});
  EXPECT_TRUE(history.all_finished);
  EXPECT_FALSE(history.has_switched());
}

}  // namespace
}  // namespace lockstep::probes::agreement
