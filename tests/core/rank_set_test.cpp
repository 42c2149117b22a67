#include "core/rank_set.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

namespace lockstep {
namespace {

RC_GTEST_PROP(RankSet, BehavesLikeASetAndSurvivesItsText, (const std::set<uint8_t>& numbers)) {
  const std::vector<TraceRank> ranks(numbers.begin(), numbers.end());
  const RankSet set({ranks.rbegin(), ranks.rend()});
  RC_ASSERT(set.to_vector() == ranks);
  for (int i = 0; i < set.size(); ++i) RC_ASSERT(set[i] == ranks[i]);
  for (int n = 0; n < 256; ++n)
    RC_ASSERT(set.contains(TraceRank(n)) == numbers.contains(static_cast<uint8_t>(n)));
  RC_ASSERT(RankSet::parse(set.to_string()) == set);
}

TEST(RankSet, WritesSlurmsNotation) {
  EXPECT_EQ(RankSet::strided(0, 1, 8192).to_string(), "0-8191");
  EXPECT_EQ(RankSet::strided(3, 8, 4).to_string(), "3-27:8");
  EXPECT_EQ(RankSet::strided(3, 8, 2).to_string(), "3,11");
}

TEST(RankSet, RefusesRanksBeyondTheLimit) {
  EXPECT_TRUE(RankSet::strided(0, kMaxRanks, 2).empty());
  EXPECT_TRUE(RankSet::strided(-1, 1, 2).empty());
  EXPECT_FALSE(RankSet::parse("0-99999999999"));
  EXPECT_FALSE(RankSet::parse("0-9223372036854775807"));
  EXPECT_FALSE(RankSet::parse("0-1000000,0-1000000"));
}

TEST(RankSet, RefusesARangeThatIsOpenOrDescends) {
  for (const char* text : {"-3", "3-", "1,-3", "0-8:", "5-3", "5-3:4"})
    EXPECT_FALSE(RankSet::parse(text)) << text;
  EXPECT_EQ(RankSet::parse("0-9:4,2-4"), RankSet::parse("0,2,3,4,8"));
}

}  // namespace
}  // namespace lockstep
