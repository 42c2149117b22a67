#include "tuning/search/policy.h"

#include <gmock/gmock.h>

#include <cmath>

#include "core/algorithms.h"

namespace lockstep::search {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Parameter integers(std::string key, const std::vector<int64_t>& choices) {
  return {std::move(key), "", {choices.begin(), choices.end()}};
}

Parameter up_to(std::string key, int count) {
  std::vector<int64_t> choices(count);
  std::iota(choices.begin(), choices.end(), 1);
  return integers(std::move(key), choices);
}

Space space_of(std::vector<Parameter> parameters, const std::vector<std::string>& constraints = {}) {
  Space space{std::move(parameters)};
  for (const std::string& text : constraints)
    space.constraints.push_back(parse_constraint(text, space.parameters));
  return space;
}

// 15 layouts, times 3.
Space layouts() {
  const std::vector<int64_t> degrees{4, 1, 16, 2, 8};
  return space_of(
      {integers("tp", degrees), integers("dp", degrees), integers("pp", degrees), up_to("mbs", 3)},
      {"tp * dp * pp == 16"});
}

using Values = std::vector<double>;

Values values_of(const Config& config, const Space& space) {
  Values values;
  for (size_t key = 0; key < config.size(); ++key)
    values.push_back(static_cast<double>(std::get<int64_t>(space.parameters[key].choices[config[key]])));
  return values;
}

struct Search {
  Space space;
  std::function<std::optional<double>(const Values&)> score = [](const Values& values) { return values[0]; };
  Better better = Better::kLower;
  Outcome failure = Outcome::kOutOfMemory;
  uint64_t seed = 1;

  [[nodiscard]] std::vector<Observation> run(PolicyKind kind, size_t trials) const {
    std::vector<Observation> tried;
    while (tried.size() < trials) {
      const auto next =
          make_policy(kind)->propose({.space = space, .better = better, .tried = tried, .seed = seed});
      if (!next) break;
      EXPECT_EQ(space.objection_to(*next), std::nullopt);
      EXPECT_EQ(std::ranges::count(tried, *next, &Observation::config), 0);
      const std::optional<double> result = score(values_of(*next, space));
      tried.push_back({.config = *next, .outcome = result ? Outcome::kSuccess : failure, .score = result});
    }
    return tried;
  }
};

class EveryPolicy : public testing::TestWithParam<PolicyKind> {};
INSTANTIATE_TEST_SUITE_P(Search, EveryPolicy,
                         testing::Values(PolicyKind::kModel, PolicyKind::kGrid, PolicyKind::kRandom,
                                         PolicyKind::kCoordinate),
                         [](const auto& one) { return std::string(name_of(one.param)); });

TEST_P(EveryPolicy, TriesEachValidConfigurationOnceAndThenStops) {
  EXPECT_EQ(Search{layouts()}.run(GetParam(), 100).size(), 45);
  const Search failing{space_of({up_to("a", 7)}), [](const Values&) { return std::nullopt; }};
  EXPECT_EQ(failing.run(GetParam(), 100).size(), 7);
  EXPECT_EQ(Search{space_of({up_to("a", 1)})}.run(GetParam(), 100).size(), 1);
  EXPECT_EQ(Search{space_of({up_to("a", 3)}, {"a > 3"})}.run(GetParam(), 100).size(), 0);
  EXPECT_EQ(Search{space_of({up_to("a", 3)}, {"1 > 3"})}.run(GetParam(), 100).size(), 0);
}

TEST_P(EveryPolicy, LeavesOutWhatIsRunning) {
  const Space space = layouts();
  std::vector<Config> running;
  while (const auto next = make_policy(GetParam())->propose({.space = space, .running = running})) {
    ASSERT_EQ(std::ranges::count(running, *next), 0);
    running.push_back(*next);
  }
  EXPECT_EQ(running.size(), 45);
}

TEST_P(EveryPolicy, RepeatsItself) {
  const auto path = [] { return project(Search{layouts()}.run(GetParam(), 8), &Observation::config); };
  EXPECT_EQ(path(), path());
}

TEST_P(EveryPolicy, CopesWithATrillionConfigurations) {
  const std::vector keys{up_to("a", 1000), up_to("b", 1000), up_to("c", 1000), up_to("d", 1000)};
  EXPECT_EQ(Search{space_of(keys)}.run(GetParam(), 3).size(), 3);
  EXPECT_EQ(Search{space_of(keys, {"a < 3", "b == a", "c == b", "d == c"})}.run(GetParam(), 3).size(), 2);
}

TEST(Candidates, AreSampledWhereTheyCannotBeListed) {
  const std::vector keys{up_to("a", 1000), up_to("b", 1000), up_to("c", 1000), up_to("d", 1000)};
  EXPECT_EQ(Search{space_of(keys, {"a + b + c + d == 2500"})}.run(PolicyKind::kRandom, 1).size(), 1);
  const Search hopeless{space_of(keys, {"a + b + c + d == 4000"})};
  EXPECT_THAT([&] { return hopeless.run(PolicyKind::kRandom, 1); },
              ThrowsMessage<Error>(HasSubstr("no setting of a, b, c, d met the constraints")));
}

TEST(Grid, TakesNumbersInOrderOfValue) {
  const auto tried = Search{space_of({integers("a", {8, -1, 2})})}.run(PolicyKind::kGrid, 3);
  EXPECT_THAT(project(tried, &Observation::score), ElementsAre(-1, 2, 8));
}

TEST(RandomSearch, DrawsEvenly) {
  std::map<Config, int> counts;
  Search search{layouts()};
  for (search.seed = 0; search.seed < 4500; ++search.seed)
    ++counts[search.run(PolicyKind::kRandom, 1)[0].config];
  ASSERT_EQ(counts.size(), 45);
  for (const auto& [config, count] : counts) EXPECT_NEAR(count, 100, 45);
}

TEST(CoordinateDescent, MovesTwoKeysWhereOneCannotMoveAlone) {
  Search search{layouts()};
  for (search.seed = 0; search.seed < 20; ++search.seed) {
    const auto tried = search.run(PolicyKind::kCoordinate, 2);
    const Values from = values_of(tried[0].config, search.space);
    const Values to = values_of(tried[1].config, search.space);
    EXPECT_THAT(to[0] / from[0], testing::AnyOf(2, 0.5));
    EXPECT_TRUE(from[1] == to[1] || from[2] == to[2]);
    EXPECT_EQ(from[3], to[3]);
  }
}

// Random search would come this near in about one of twenty searches.
TEST(LearningPolicies, ClimbAHillOfNegativeScoresWithUnknownKeys) {
  const auto hill = [](const Values& at) {
    return -std::abs(at[0] - 6) - std::abs(at[1] - 13) - std::abs(at[2] - 9);
  };
  const Search search{space_of({up_to("a", 16), up_to("b", 16), up_to("c", 16)}), hill, Better::kHigher};
  for (const PolicyKind kind : {PolicyKind::kModel, PolicyKind::kCoordinate})
    EXPECT_GE(std::ranges::max(project(search.run(kind, 40), &Observation::score)), -1) << name_of(kind);
}

TEST(ModelPolicy, FindsTheEdgeOfWhatFailsAndSeldomCrossesIt) {
  const auto score = [](const Values& at) {
    return at[0] * at[1] > 24 ? std::nullopt : std::optional(1 + (10 / (at[0] * at[1])));
  };
  for (const Outcome failure : {Outcome::kOutOfMemory, Outcome::kCrash}) {
    // Seven in ten fail, so random search would lose 18 of these trials.
    const auto tried = Search{space_of({up_to("a", 16), up_to("b", 16)}), score, Better::kLower, failure}.run(
        PolicyKind::kModel, 25);
    const auto scores = project(tried, [](const Observation& one) { return one.score.value_or(99); });
    EXPECT_LE(std::ranges::count(scores, 99), 12) << name_of(failure);
    EXPECT_LE(std::ranges::min(scores), 1.5) << name_of(failure);
  }
}

TEST(ModelPolicy, LetsTrialsOverruleWhatNamesSuggest) {
  // The laws expect least of a long pipeline.
  const Search search{layouts(), [](const Values& at) { return 10 / at[2] / at[3]; }};
  EXPECT_EQ(std::ranges::min(project(search.run(PolicyKind::kModel, 15), &Observation::score)),
            10.0 / 16 / 3);
}

TEST(ModelPolicy, ShrinksTheDimensionThatTheTraceBlames) {
  const Space space = layouts();
  const auto after = [&](Dimension slow) {
    const std::vector<Observation> tried{{.config = {0, 0, 1, 0},  // tp 4, dp 4
                                          .score = 1,
                                          .breakdown = Breakdown{0.3, {{slow, 0.7}}}}};
    return values_of(make_policy(PolicyKind::kModel)->propose({.space = space, .tried = tried}).value(),
                     space);
  };
  EXPECT_LT(after(Dimension::kTensor)[0], 4);
  EXPECT_LT(after(Dimension::kData)[1], 4);
}

TEST(Breakdown, SharesOutAStep) {
  RunResult run;
  EXPECT_FALSE(breakdown_of(run));
  run.steps = {
      {.duration = 100ms, .compute = 50ms, .loading = 4ms, .idle = 6ms, .wait = 30ms, .transfer = 10ms}};
  run.coverage.exposed_wait = 30ms;
  run.coverage.pipeline_wait = 20ms;
  run.traffic.calls = {{.dimension = Dimension::kData, .time = 5ms},
                       {.dimension = Dimension::kTensor, .time = 15ms}};
  const Breakdown breakdown = breakdown_of(run).value();
  EXPECT_DOUBLE_EQ(breakdown.compute, 0.5);
  EXPECT_DOUBLE_EQ(breakdown.idle, 0.1);
  EXPECT_DOUBLE_EQ(breakdown.bubble, 0.2);
  EXPECT_DOUBLE_EQ(breakdown.exposed_communication.at(Dimension::kData), 0.05);
  EXPECT_DOUBLE_EQ(breakdown.exposed_communication.at(Dimension::kTensor), 0.15);
}

}  // namespace
}  // namespace lockstep::search
