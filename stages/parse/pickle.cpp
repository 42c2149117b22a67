#include "stages/parse/pickle.h"

#include <fmt/core.h>

#include <bit>
#include <cstdlib>
#include <regex>
#include <unordered_map>

#include "stages/parse/json_text.h"

namespace lockstep::parse {
namespace {

using Kind = Document::Kind;
using Ref = Document::Ref;

constexpr char kOldestProtocol = 2;
constexpr char kNewestProtocol = 5;

// As Python's pickletools names them.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kDup = '2',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kFloat = 'F',
  kBinFloat = 'G',
  kInt = 'I',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kLong = 'L',
  kBinInt2 = 'M',
  kNone = 'N',
  kString = 'S',
  kBinString = 'T',
  kShortBinString = 'U',
  kUnicode = 'V',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kDict = 'd',
  kAppends = 'e',
  kGet = 'g',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kList = 'l',
  kPut = 'p',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kLong4 = 0x8b,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

// The name of an opcode that imports, calls, or asks the loader for an object; empty for any other.
std::string_view name_if_active(uint8_t opcode) {
  switch (opcode) {
    case 'c': return "GLOBAL";
    case 'i': return "INST";
    case 'o': return "OBJ";
    case 'R': return "REDUCE";
    case 'b': return "BUILD";
    case 'P': return "PERSID";
    case 'Q': return "BINPERSID";
    case 0x81: return "NEWOBJ";
    case 0x82: return "EXT1";
    case 0x83: return "EXT2";
    case 0x84: return "EXT4";
    case 0x92: return "NEWOBJ_EX";
    case 0x93: return "STACK_GLOBAL";
    case 0x97: return "NEXT_BUFFER";
    case 0x98: return "READONLY_BUFFER";
    default: return {};
  }
}

class Machine {
 public:
  explicit Machine(std::string_view bytes) : bytes_(bytes), document_(bytes.size()) {}

  Document run() && {
    for (uint8_t opcode = next_opcode(); opcode != kStop; opcode = next_opcode()) {
      if (!push_scalar(opcode) && !build_container(opcode) && !keep_books(opcode) && !read_line(opcode))
        refuse(opcode);
      if (stack_.size() > Document::kMaxValues || memo_.size() > Document::kMaxValues)
        fail("holds more values than the limit");
    }
    document_.root = pop();
    return std::move(document_);
  }

 private:
  bool push_scalar(uint8_t opcode) {
    switch (opcode) {
      case kNone: stack_.push_back(Document::kNothing); break;
      case kNewTrue: push_number(1); break;
      case kNewFalse: push_number(0); break;
      case kBinInt1: push_number(static_cast<int64_t>(take_unsigned(1))); break;
      case kBinInt2: push_number(static_cast<int64_t>(take_unsigned(2))); break;
      case kBinInt: push_signed(4); break;
      case kLong1: push_signed(take_unsigned(1)); break;
      case kLong4: push_signed(take_unsigned(4)); break;
      case kBinFloat:  // the only big-endian argument
        stack_.push_back(document_.add_fraction(std::bit_cast<double>(__builtin_bswap64(take_unsigned(8)))));
        break;
      case kShortBinUnicode:
      case kShortBinString:
      case kShortBinBytes: push_text(1); break;
      case kBinUnicode:
      case kBinString:
      case kBinBytes: push_text(4); break;
      case kBinUnicode8:
      case kBinBytes8:
      case kByteArray8: push_text(8); break;
      default: return false;
    }
    return true;
  }

  bool build_container(uint8_t opcode) {
    switch (opcode) {
      case kEmptyList:
      case kEmptyTuple:
      case kEmptySet: wrap(Kind::kList, 0); break;
      case kEmptyDict: wrap(Kind::kMap, 0); break;
      case kTuple1:
      case kTuple2:
      case kTuple3: wrap(Kind::kList, opcode - kTuple1 + 1); break;
      case kTuple:
      case kList:
      case kFrozenSet: wrap(Kind::kList, pop_mark()); break;
      case kDict: wrap(Kind::kMap, pop_mark()); break;
      case kAppend: extend(Kind::kList, 1); break;
      case kAppends:
      case kAddItems: extend(Kind::kList, pop_mark()); break;
      case kSetItem: extend(Kind::kMap, 2); break;
      case kSetItems: extend(Kind::kMap, pop_mark()); break;
      default: return false;
    }
    return true;
  }

  bool keep_books(uint8_t opcode) {
    switch (opcode) {
      case kProto: take(1); break;
      case kFrame: take(8); break;
      case kMark:
        if (marks_.size() == Document::kMaxDepth) fail("nests deeper than the limit");
        marks_.push_back(stack_.size());
        break;
      case kPop: pop(); break;
      case kPopMark: stack_.resize(stack_.size() - pop_mark()); break;
      case kDup: stack_.push_back(top()); break;
      case kMemoize: remember(memo_.size()); break;
      case kBinPut: remember(take_unsigned(1)); break;
      case kLongBinPut: remember(take_unsigned(4)); break;
      case kBinGet: recall(take_unsigned(1)); break;
      case kLongBinGet: recall(take_unsigned(4)); break;
      default: return false;
    }
    return true;
  }

  // Protocols 0 and 1 write these arguments as a line of text. Escapes stay as they are.
  bool read_line(uint8_t opcode) {
    switch (opcode) {
      case kInt:
      case kLong: {
        const std::optional<int64_t> number = leading_integer(take_line());
        stack_.push_back(number ? document_.add_number(*number) : Document::kNothing);
        break;
      }
      case kFloat:
        stack_.push_back(document_.add_fraction(std::strtod(std::string(take_line()).c_str(), nullptr)));
        break;
      case kUnicode: stack_.push_back(document_.add_text(take_line())); break;
      case kString: {
        const std::string_view quoted = take_line();
        if (quoted.size() < 2) fail("has a string without quotes");
        stack_.push_back(document_.add_text(quoted.substr(1, quoted.size() - 2)));
        break;
      }
      case kPut: remember(leading_integer(take_line()).value_or(-1)); break;
      case kGet: recall(leading_integer(take_line()).value_or(-1)); break;
      default: return false;
    }
    return true;
  }

  std::string_view take_line() {
    const std::string_view line = take(bytes_.find('\n', at_) - at_);
    take(1);
    return line;
  }

  uint8_t next_opcode() {
    opcode_at_ = at_;
    return static_cast<uint8_t>(take(1).front());
  }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size() - at_)
      throw DocumentError(fmt::format("the pickle is cut off at byte {}", bytes_.size()));
    at_ += count;
    return bytes_.substr(at_ - count, count);
  }

  uint64_t take_unsigned(size_t width) {
    uint64_t value = 0;
    int shift = 0;
    for (const char byte : take(width)) {
      value |= uint64_t{static_cast<uint8_t>(byte)} << shift;
      shift += 8;
    }
    return value;
  }

  void push_number(int64_t number) { stack_.push_back(document_.add_number(number)); }

  void push_signed(uint64_t width) {
    if (width > sizeof(int64_t)) {
      take(width);
      stack_.push_back(Document::kNothing);
      return;
    }
    const uint64_t unused_bits = (64 - (8 * width)) % 64;
    push_number(static_cast<int64_t>(take_unsigned(width) << unused_bits) >> unused_bits);
  }

  void push_text(size_t length_width) {
    stack_.push_back(document_.add_text(take(take_unsigned(length_width))));
  }

  // Values below the innermost mark are out of reach.
  void need(size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) fail("uses a value that is not there");
  }

  [[nodiscard]] Ref top() const {
    need(1);
    return stack_.back();
  }

  Ref pop() {
    const Ref value = top();
    stack_.pop_back();
    return value;
  }

  // Returns the number of values above the mark.
  size_t pop_mark() {
    if (marks_.empty()) fail("uses a mark that is not there");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void move_into(Ref container, size_t count) {
    if (document_.kind(container) == Kind::kMap && count % 2 != 0) fail("has a key without a value");
    for (size_t i = stack_.size() - count; i < stack_.size(); ++i) document_.append(container, stack_[i]);
    stack_.resize(stack_.size() - count);
  }

  // Replaces the top `count` values with a container of them.
  void wrap(Kind kind, size_t count) {
    need(count);
    const Ref container = document_.add_container(kind);
    move_into(container, count);
    stack_.push_back(container);
  }

  // Moves the top `count` values into the container below them.
  void extend(Kind kind, size_t count) {
    need(count + 1);
    const Ref container = stack_[stack_.size() - count - 1];
    if (document_.kind(container) != kind) fail("adds to the wrong kind of value");
    move_into(container, count);
  }

  void remember(uint64_t key) { memo_[key] = top(); }

  void recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) fail("refers to a value that it never stored");
    stack_.push_back(found->second);
  }

  [[noreturn]] void fail(std::string_view fault) const {
    throw DocumentError(fmt::format("the pickle {} at byte {}", fault, opcode_at_));
  }

  [[noreturn]] void refuse(uint8_t opcode) const {
    const std::string_view name = name_if_active(opcode);
    if (name.empty()) fail(fmt::format("has the unknown opcode 0x{:02x}", opcode));
    throw RefusedOpcode(
        fmt::format("the pickle would import or call code (opcode {} at byte {})", name, opcode_at_));
  }

  std::string_view bytes_;
  size_t at_ = 0;
  size_t opcode_at_ = 0;
  Document document_;
  std::vector<Ref> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Ref> memo_;
};

// Protocols 0 and 1 have no header, and their opcodes are letters. What gives them away is that they store
// their first value, a container or an import, at once.
bool opens_like_old_pickle(std::string_view bytes) {
  constexpr size_t kLongestOpening = 256;
  static const std::regex opening(
      R"((\([dl]|[\]}])(p[01]\n|q[\x00\x01])|c[\w.]+\n[\w.]+\n(p[01]\n|q[\x00\x01]|\((S['"]|V)))");
  const std::string_view head = bytes.substr(0, kLongestOpening);
  return std::regex_search(head.begin(), head.end(), opening, std::regex_constants::match_continuous);
}

}  // namespace

bool opens_like_pickle(std::string_view bytes) {
  if (opens_like_old_pickle(bytes)) return true;
  return bytes.size() >= 2 && static_cast<uint8_t>(bytes[0]) == kProto && bytes[1] >= kOldestProtocol &&
         bytes[1] <= kNewestProtocol;
}

Document parse_pickle(std::string_view bytes) { return Machine(bytes).run(); }

}  // namespace lockstep::parse
