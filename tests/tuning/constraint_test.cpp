#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "tuning/search/space.h"

namespace lockstep::search {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Space example() {
  return {{{"tp", "", {int64_t{4}, int64_t{1}}},
           {"micro_batch", "", {int64_t{0}, int64_t{2}}},
           {"recompute", "", {true, false}},
           {"rate", "", {0.5, 2.0}},
           {"mode", "", {std::string("eager"), std::string("max")}}}};
}

// At each key's first choice.
bool holds(const std::string& text) { return parse_constraint(text, example().parameters).holds(Config(5)); }

TEST(Constraint, MeansWhatPythonMeans) {
  for (const char* text : {"tp * 2 + 1 == 9",
                           "1 + tp * 2 == 9",
                           "(1 + tp) * 2 == 10",
                           "tp - 1 - 1 == 2",
                           "7 / 2 == 3.5",
                           "-7 // 2 == -4",
                           "-7 % 2 == 1",
                           "7 % -2 == -1",
                           "7.5 // 2 == 3",
                           "-7.5 % 2 == .5",
                           "1 // 0.1 == 9",
                           "1e3 == 1000",
                           "1 < tp <= 4 != 5",
                           "recompute",
                           "recompute == True",
                           "true + true == 2",
                           "not tp == 1",
                           "!false && (false || tp)",
                           "true or false and false",
                           "(micro_batch or 8) == 8",
                           "mode == 'eager'",
                           R"(mode < "max")",
                           "mode != 1",
                           "tp in [1, 2 + 2,]",
                           "mode not in ('max', 'x')",
                           "rate * tp == 2",
                           "micro_batch == 0 or tp % micro_batch == 0",
                           "9007199254740993 > 9007199254740992.0"})
    EXPECT_TRUE(holds(text)) << text;
  for (const char* text : {"tp > 3 > 3", "3 > 2 > tp", "micro_batch", "''", "tp in []", "not recompute"})
    EXPECT_FALSE(holds(text)) << text;
}

TEST(Constraint, FailsEitherWayOnWhatHasNoValue) {
  for (const std::string text : {"tp / micro_batch > 0", "tp // micro_batch > 0", "tp % micro_batch == 0",
                                 "rate % 0 == 0", "mode < 1", "9223372036854775807 + tp > 0",
                                 "(-9223372036854775807 - 1) // -1 > 0", "1e308 * 10 > 0", "1 / 0 in []"}) {
    EXPECT_FALSE(holds(text)) << text;
    EXPECT_FALSE(holds("not (" + text + ")")) << text;
  }
}

TEST(Constraint, ErrorsGiveTheColumnAndTheRemedy) {
  const std::map<std::string, std::string> cases{
      {"tp * microbatch < 8", "column 6: there is no key `microbatch`. Did you mean `micro_batch`?"},
      {"mode == eager", "text goes in quotes"},
      {"tp = 4", "column 4: `=` compares nothing. Write `==`."},
      {"(tp > 1", "column 8: expected `)`"},
      {"tp 4", "column 4: expected an operator"},
      {"", "column 1: expected a key"},
      {"mode == 'max", "column 9: this quote is never closed"},
      {"mode * 2", "column 6: arithmetic takes numbers"},
      {"tp in [1 2]", "column 10: expected `,` or `]`"},
      {"99999999999999999999 > tp", "64 bits"},
      {std::string(500, '('), "nests more than"},
      {std::string(500, '-'), "nests more than"},
      {std::string(5000, ' '), "more than 2000 characters"}};
  for (const auto& one : cases)
    EXPECT_THAT([&] { holds(one.first); }, ThrowsMessage<Error>(HasSubstr(one.second)));
}

TEST(Space, ReadsOnlyWholeConfigurationsOfItsChoices) {
  const Space space = example();
  const Config config{1, 1, 0, 1, 0};
  const nlohmann::ordered_json json = json_of(config, space);
  EXPECT_EQ(json.dump(), R"({"tp":1,"micro_batch":2,"recompute":true,"rate":2.0,"mode":"eager"})");
  const auto patched = [&](const char* patch) {
    nlohmann::ordered_json changed = json;
    changed.merge_patch(nlohmann::ordered_json::parse(patch));
    return config_from(changed, space);
  };
  EXPECT_EQ(patched(R"({"rate": 2})"), config);
  EXPECT_THAT([&] { patched(R"({"tp": true})"); }, ThrowsMessage<Error>(HasSubstr("Give one of 4, 1")));
  EXPECT_THAT([&] { patched(R"({"tp": null})"); }, ThrowsMessage<Error>(HasSubstr("`tp` is missing")));
  EXPECT_THAT([&] { patched(R"({"pp": 1})"); }, ThrowsMessage<Error>(HasSubstr("no key \"pp\"")));
}

}  // namespace
}  // namespace lockstep::search
