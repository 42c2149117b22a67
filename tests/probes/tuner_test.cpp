#include <gmock/gmock.h>

#include "tests/probes/six_settings.h"

namespace lockstep::probes::tuner {
namespace {

const Space kThreeAlgorithms{.knobs = {{"algorithm", {"a", "b", "c"}}}};

// Plays rounds in which a call takes `seconds(setting)`, give or take 10%.
void play(Tuner& tuner, int rounds, uint64_t seed, auto seconds) {
  std::mt19937_64 dice(seed);
  std::lognormal_distribution noise(0.0, 0.1);
  for (int played = 0; played < rounds; ++played) {
    const Round round = tuner.plan();
    std::vector<Timing> timings(round.calls);
    for (uint32_t call = 0; call < round.calls; ++call)
      timings[call] = {1024, seconds(round.setting_of(call)) * noise(dice)};
    tuner.take(round, timings, 0);
  }
}

TEST(Tuner, ComesWithinThreePercentOfTheOptimumAfterTryingLittleOfTheSpace) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    SixSettings model(seed, 0.02);
    Tuner tuner(SixSettings::space());
    ASSERT_TRUE(model.settle(tuner));
    EXPECT_LT(model.true_seconds(tuner.record().choice), 1.03 * model.best_seconds()) << seed;
    EXPECT_LT(20 * tuner.record().settings_tried, std::ssize(SixSettings::all_settings()));
  }
}

TEST(Tuner, KeepsTheDefaultAgainstItsEqualsAndStaysSettled) {
  int changed = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Tuner tuner(kThreeAlgorithms);
    play(tuner, 400, seed, [](const Setting& /*setting*/) { return 1e-3; });
    EXPECT_TRUE(tuner.record().is_settled);
    EXPECT_EQ(tuner.record().searches, 1);
    changed += tuner.record().choice.is_default ? 0 : 1;
  }
  EXPECT_LE(changed, 3);
}

TEST(Tuner, GivesTheGainWithItsNoise) {
  Tuner tuner(kThreeAlgorithms);
  play(tuner, 200, 1, [](const Setting& setting) { return setting.places[0] == 2 ? 0.7e-3 : 1e-3; });
  const Record& record = tuner.record();
  EXPECT_EQ(record.choice.places[0], 2);
  EXPECT_NEAR(record.gain, 0.3, 3 * record.noise);
  EXPECT_LT(record.noise, 0.05);
  EXPECT_NEAR(record.default_seconds, 1e-3, 1e-4);
}

TEST(Tuner, NeverPlansWhatIsUnavailable) {
  SixSettings model(3, 0.05);
  const Space space = SixSettings::space();
  Tuner tuner(space);
  play(tuner, 2000, 1, [&](const Setting& setting) {
    EXPECT_TRUE(setting.is_default || space.is_available(setting));
    return model.true_seconds(setting);
  });
}

TEST(Tuner, SearchesAgainAfterALastingChangeAndNotAfterASpell) {
  Tuner tuner(kThreeAlgorithms);
  const auto fast_link = [](const Setting& setting) { return setting.places[0] == 1 ? 0.5e-3 : 1e-3; };
  const auto slow_link = [](const Setting& setting) { return setting.places[0] == 2 ? 2e-3 : 4e-3; };
  play(tuner, 200, 1, fast_link);
  play(tuner, 2, 2, slow_link);
  play(tuner, 50, 3, fast_link);
  EXPECT_EQ(tuner.record().searches, 1);
  EXPECT_EQ(tuner.record().choice.places[0], 1);
  play(tuner, 200, 4, slow_link);
  EXPECT_EQ(tuner.record().searches, 2);
  EXPECT_EQ(tuner.record().choice.places[0], 2);
}

TEST(Tuner, StopsExploringWhenItHasCostEnough) {
  Tuner tuner(SixSettings::space(), {.lost_seconds = 1});
  play(tuner, 500, 1, [](const Setting& setting) { return setting.is_default ? 0.01 : 0.04; });
  EXPECT_TRUE(tuner.record().is_settled);
  EXPECT_TRUE(tuner.record().choice.is_default);
  EXPECT_LT(tuner.record().lost_seconds, 1.6);
}

TEST(Tuner, SettlesOnTheDefaultIfNoCallIsTimed) {
  Tuner tuner(kThreeAlgorithms);
  play(tuner, 2000, 1, [](const Setting& /*setting*/) { return 0.0; });
  EXPECT_TRUE(tuner.record().is_settled);
  EXPECT_TRUE(tuner.record().choice.is_default);
}

}  // namespace
}  // namespace lockstep::probes::tuner
