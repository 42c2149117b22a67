#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <csignal>

#include "tests/support/files.h"
#include "tuning/search/policy.h"

namespace lockstep::search {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class AgentPolicy : public testing::Test {
 protected:
  AgentPolicy() { space_.constraints.push_back(parse_constraint("tp < 16", space_.parameters)); }

  std::optional<Config> ask(const std::string& command, Nanos limit = 100s) {
    return make_agent_policy({command, folder_.path(), folder_.path() / "logs", limit})
        ->propose({.space = space_,
                   .objective = "step time",
                   .tried = tried_,
                   .running = running_,
                   .trials_left = 7});
  }

  // By an agent that gives these answers in turn.
  std::optional<Config> ask_scripted(const std::string& answers) {
    write_file(folder_.path() / "answers", answers);
    return ask("head -n 1 answers; sed -i 1d answers");
  }

  std::string read(const std::string& name) { return read_file(folder_.path() / name); }

  TemporaryDirectory folder_;
  Space space_{{{"tp", "shards", {int64_t{1}, int64_t{2}, int64_t{4}, int64_t{8}, int64_t{16}}}}};
  std::vector<Observation> tried_{{.config = {0}, .outcome = Outcome::kOutOfMemory, .reason = "no room"},
                                  {.config = {1},
                                   .score = 1.5,
                                   .breakdown = Breakdown{0.75, {{Dimension::kTensor, 0.25}}},
                                   .findings = R"([{"kind": "slow_rank"}])"}};
  std::vector<Config> running_{{2}};
};

TEST_F(AgentPolicy, ReadsTheSituationAndProposes) {
  EXPECT_EQ(ask(R"(cat > seen; echo '{"config": {"tp": 8}, "why": "a guess"}')"), Config{3});
  EXPECT_EQ(nlohmann::json::parse(read("seen")), nlohmann::json::parse(R"({
    "version": 1, "objective": {"description": "step time", "better": "lower"},
    "space": [{"key": "tp", "description": "shards", "choices": [1, 2, 4, 8, 16]}], "constraints": ["tp < 16"],
    "history": [
      {"config": {"tp": 1}, "status": "out_of_memory", "score": null, "noise": null, "reason": "no room",
       "breakdown": null, "findings": []},
      {"config": {"tp": 2}, "status": "success", "score": 1.5, "noise": null, "reason": "",
       "breakdown": {"compute": 0.75, "exposed_communication": {"tensor": 0.25}, "bubble": 0, "idle": 0},
       "findings": [{"kind": "slow_rank"}]}],
    "running": [{"tp": 4}], "trials_left": 7, "seed": 0, "rejected": []})"));
  EXPECT_EQ(read("logs/0001/question.json"), read("seen"));
}

TEST_F(AgentPolicy, MayStopAndKeepsEarlierLogs) {
  EXPECT_EQ(ask(R"(echo '{"tp": 8}')"), Config{3});
  EXPECT_EQ(ask(R"(echo '{"stop": true}')"), std::nullopt);
  EXPECT_THAT(read("logs/0001/stdout.log"), HasSubstr("tp"));
  EXPECT_THAT(read("logs/0002/stdout.log"), HasSubstr("stop"));
}

TEST_F(AgentPolicy, IsNotAskedWhenNothingIsLeft) {
  running_.push_back({3});
  EXPECT_EQ(ask("exit 1"), std::nullopt);
}

TEST_F(AgentPolicy, IsToldWhyAnAnswerWasRejected) {
  EXPECT_EQ(ask_scripted("{\"tp\": 16}\n{\"tp\": 1}\n{\"tp\": 4}\n{\"tp\": 8}\n"), Config{3});
  const auto rejected = nlohmann::json::parse(read("logs/0004/question.json")).at("rejected");
  ASSERT_EQ(rejected.size(), 3);
  EXPECT_THAT(rejected[0].dump(), HasSubstr("breaks the constraint `tp < 16`"));
  EXPECT_THAT(rejected[1].dump(), HasSubstr("has been tried"));
  EXPECT_THAT(rejected[2].dump(), HasSubstr("is running"));
}

TEST_F(AgentPolicy, FailsAfterFourUnusableAnswers) {
  const std::string deep = "{\"tp\": " + std::string(100'000, '[') + std::string(100'000, ']') + "}";
  EXPECT_THAT([&] { ask_scripted("touch ran \xff\n" + deep + "\nnull\n{\"tp\": 3}\n{\"tp\": 8}\n"); },
              ThrowsMessage<Error>(HasSubstr("`tp` cannot be 3")));
  EXPECT_FALSE(std::filesystem::exists(folder_.path() / "ran"));
}

TEST_F(AgentPolicy, FailsIfItsCommandDoes) {
  EXPECT_THAT([&] { ask("echo sorry >&2; exit 3"); }, ThrowsMessage<Error>(HasSubstr("status 3")));
  EXPECT_EQ(read("logs/0001/stderr.log"), "sorry\n");
}

TEST_F(AgentPolicy, CannotPrintWithoutEnd) {
  EXPECT_THAT([&] { ask("head -c 3000000 /dev/zero; sleep 100"); },
              ThrowsMessage<Error>(HasSubstr("printed more")));
  EXPECT_EQ(read("logs/0001/stdout.log").size(), 1 << 20);
}

TEST_F(AgentPolicy, LeavesNoProcessAtItsTimeLimit) {
  EXPECT_THAT([&] { ask("(setsid sleep 100 & echo $! > child); sleep 100", 2s); },
              ThrowsMessage<Error>(HasSubstr("time limit")));
  EXPECT_NE(kill(std::stoi(read("child")), 0), 0);
}

}  // namespace
}  // namespace lockstep::search
