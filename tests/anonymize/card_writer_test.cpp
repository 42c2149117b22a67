#include "anonymize/card_writer.h"

#include <gtest/gtest.h>

#include "stages/parse/card_yaml.h"

namespace lockstep::anonymize {
namespace {

TEST(CardWriter, KeepsEachItemOfAListInItsPlace) {
  const Card card{{{"rates[1]", "2400"}, {"stages[0].layers", "4"}, {"stages[2].layers", "6"}}};
  EXPECT_EQ(parse::parse_card_yaml(render_card(card)).card.fields, card.fields);
  EXPECT_EQ(render_card({{{"list[1]", "b"}, {"list[0]", "a"}}}), "list:\n  - a\n  - b\n");
}

TEST(CardWriter, TakesAHugeIndexForAKey) {
  EXPECT_EQ(render_card({{{"list[99999999999]", "a"}}}), "list:\n  \"[99999999999]\": a\n");
}

TEST(CardWriter, QuotesTextThatLooksLikeANumber) {
  const Card card{{{"version", "1"},
                   {"workload.hardware.driver_version", "12.10"},
                   {"cuda_version", "12.10"},
                   {"learning_rate", "0.10"}}};
  EXPECT_EQ(render_card(card), R"(version: 1
workload:
  hardware:
    driver_version: "12.10"
cuda_version: "12.10"
learning_rate: 0.10
)");
}

TEST(CardWriter, WritesAnEmptyCardAsAMapping) { EXPECT_EQ(render_card({}), "{}\n"); }

}  // namespace
}  // namespace lockstep::anonymize
