#include "stages/parse/pickle.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "stages/parse/flight_recorder.h"

namespace lockstep::parse {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string pickled(const std::string& opcodes) { return "\x80\x02" + opcodes + '.'; }

TEST(Pickle, BuildsMapsListsTextAndNumbersOfEveryWidth) {
  // {"n": [7, 300, -2, 2**40, True], "t": ("x", "x")}
  const std::string bytes = pickled(
      "}(\x8c\x01n](K\x07M\x2c\x01J\xfe\xff\xff\xff\x8a\x06\0\0\0\0\0\x01\x88"
      "e\x8c\x01t\x8c\x01xq\x05h\x05\x86u"s);
  Document document = parse_pickle(bytes);
  std::vector<int64_t> numbers;
  for (const Document::Ref item : document.items(document.member(document.root, "n")))
    numbers.push_back(document.integer(item, 0));
  EXPECT_THAT(numbers, ::testing::ElementsAre(7, 300, -2, int64_t{1} << 40, 1));
  EXPECT_EQ(document.text(document.items(document.member(document.root, "t")).at(1)), "x");
}

TEST(Pickle, RefusesEveryOpcodeThatImportsOrCalls) {
  for (const char opcode : "cioRbPQ\x81\x82\x83\x84\x92\x93"s)
    EXPECT_THROW(parse_pickle(pickled("NN"s + opcode)), RefusedOpcode) << int{opcode};
}

TEST(Pickle, SaysWhereItIsDamaged) {
  const auto fails = [](const std::string& opcodes, const std::string& message) {
    EXPECT_THAT([&] { parse_pickle(pickled(opcodes)); }, ThrowsMessage<DocumentError>(HasSubstr(message)));
  };
  fails("X\xff\xff\xff\x7f", "cut off at byte 8");
  fails("h\x01", "never stored at byte 2");
  fails("Na", "a value that is not there at byte 3");
  fails(std::string(100, '('), "nests deeper");
}

TEST(Pickle, StopsReadingAValueThatIsRepeatedWithoutEnd) {
  const std::string bytes = pickled("](" + std::string(5000, 'N') + "e");
  Document document = parse_pickle(bytes);
  const auto read_often = [&] {
    for (int i = 0; i < 5000; ++i) document.items(document.root);
  };
  EXPECT_THROW(read_often(), DocumentError);
}

TEST(Pickle, AnyDamageGivesARecordOrARejectionWithARemedy) {
  const std::string sound = pickled(
      "}\x8c\x07"
      "entries]}(\x8c\x0eprofiling_name\x8c\x0enccl:send 0->1\x8c\x11"
      "collective_seq_idK\x01\x8c\x0binput_sizes]]K\x04"
      "aauas");
  ASSERT_EQ(std::get<RankRecord>(parse_dump(sound)).calls.size(), 1);
  EXPECT_TRUE(rc::check([&](const std::vector<std::pair<uint8_t, char>>& edits) {
    std::string bytes = sound;
    for (const auto& [place, byte] : std::span(edits).first(std::min<size_t>(3, edits.size())))
      bytes[place % bytes.size()] = byte;
    const auto reading = parse_dump(bytes);
    if (const auto* rejection = std::get_if<Rejection>(&reading))
      RC_ASSERT(rejection->message.find("the file") != std::string::npos);
  }));
}

}  // namespace
}  // namespace lockstep::parse
