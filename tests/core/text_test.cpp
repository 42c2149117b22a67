#include "core/text.h"

#include <gtest/gtest.h>

#include "core/units.h"

namespace lockstep {
namespace {

TEST(Text, KeepsValidUtf8AndReplacesTheRest) {
  EXPECT_EQ(valid_utf8("größe 😀"), "größe 😀");
  EXPECT_EQ(valid_utf8("a\xff"
                       "b"),
            "a\uFFFDb");
  EXPECT_EQ(valid_utf8("\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD");  // a surrogate
  EXPECT_EQ(valid_utf8("\xe2\x82"), "\uFFFD\uFFFD");            // cut off
  EXPECT_EQ(valid_utf8(std::string(1, '\0')), "\uFFFD");
}

TEST(Text, DisarmsTerminalControls) { EXPECT_EQ(printable("\x1b[2J\n\xc2\x9b é"), "\\x1b[2J\\x0a\\u009b é"); }

TEST(Units, ArePrintedToThreeDigits) {
  EXPECT_EQ(format_duration(21'440us), "21.4 ms");
  EXPECT_EQ(format_duration(999'900ns), "1000 us");
  EXPECT_EQ(format_size(ByteCount(65536)), "64 KiB");
}

}  // namespace
}  // namespace lockstep
