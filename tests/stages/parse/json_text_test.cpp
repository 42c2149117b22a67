#include "stages/parse/json_text.h"

#include <gtest/gtest.h>

namespace lockstep::parse {
namespace {

TEST(Microseconds, KeepEveryDigitOfAnEpochTime) {
  EXPECT_EQ(parse_microseconds("1712195495505578.123"), 1'712'195'495'505'578'123ns);
}

TEST(Microseconds, ComeInEverySpelling) {
  EXPECT_EQ(parse_microseconds("30669.0"), 30'669us);
  EXPECT_EQ(parse_microseconds("\"12.5\""), 12'500ns);
  EXPECT_EQ(parse_microseconds("1.5e+3"), 1500us);
  EXPECT_EQ(parse_microseconds("25E-3"), 25ns);
  EXPECT_EQ(parse_microseconds("-1"), -1us);
  EXPECT_EQ(parse_microseconds("0.00050000000000000000000001"), 1ns);
}

TEST(Microseconds, AreRefusedIfTheyAreNotNumbersOrTooLarge) {
  for (const std::string_view token : {"", "NaN", "null", "1x", "1e", "-", "1e30", "99999999999999999999"}) {
    EXPECT_EQ(parse_microseconds(token), std::nullopt) << token;
  }
}

TEST(JsonText, TellsCutOffFromMalformed) {
  const std::string_view whole = R"({"a": [1, {}, "}\""], "b": N/A})";
  EXPECT_EQ(first_value(std::string(whole) + ", 2"), whole);
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_EQ(measure_value(whole.substr(0, length)).state, Extent::kUnfinished) << length;
  }
  for (const std::string_view text :
       {R"({"a": 1, {"b")", R"({"a": "x "y" z"})", "[1,]", "{]", R"({"a" 1})"}) {
    EXPECT_EQ(measure_value(text).state, Extent::kMalformed) << text;
  }
}

TEST(JsonText, DecodesEscapes) {
  EXPECT_EQ(decode_scalar(R"("a\"\\\n\u00e9\u20ac\ud83d\ude00")"), "a\"\\\né€😀");
  EXPECT_EQ(decode_scalar(R"("torch\cuda\utils")"), R"(torch\cuda\utils)");
}

}  // namespace
}  // namespace lockstep::parse
