#include "stages/parse/salvage.h"

#include <fmt/core.h>

#include "core/text.h"

namespace lockstep::parse {
namespace {

constexpr size_t kNone = std::string_view::npos;

std::string_view skip_space(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  return text;
}

// The key, if `text` opens with `"key":`.
std::optional<std::string_view> opening_key(std::string_view text) {
  constexpr size_t kLongestKey = 80;
  if (!text.starts_with('"')) return std::nullopt;
  const size_t close = text.substr(0, kLongestKey).find_first_of("\"\n{}[]:,", 1);
  if (close == kNone || text[close] != '"' || !skip_space(text.substr(close + 1)).starts_with(':')) {
    return std::nullopt;
  }
  return text.substr(1, close - 1);
}

// The last byte before `at` that is not white space, or kNone.
size_t previous_token(std::string_view text, size_t at) {
  while (at > 0 && is_space(text[at - 1])) --at;
  return at - 1;
}

bool preceded_by(std::string_view text, size_t at, char token) {
  const size_t previous = previous_token(text, at);
  return previous != kNone && text[previous] == token;
}

// An `args` object can open with the same keys, but it follows a colon.
bool opens_event(std::string_view text, size_t brace) {
  const auto key = opening_key(skip_space(text.substr(brace + 1)));
  return key && is_one_of(*key, {"ph", "cat", "name", "pid", "tid", "ts", "dur", "args", "id", "bp"}) &&
         !(preceded_by(text, brace, ':') && text.substr(0, previous_token(text, brace)).ends_with("args\""));
}

// Whether a quote inside a string is its end, judging by what follows it.
bool closes_string(std::string_view after, bool is_key, bool in_array) {
  after = skip_space(after);
  if (is_key || after.empty()) return true;
  const std::string_view next = skip_space(after.substr(1));
  if (after.front() == ',') return in_array || opening_key(next).has_value();
  return after.front() == (in_array ? ']' : '}') && (next.empty() || contains(",]}", next.substr(0, 1)));
}

// Copies the string that opens `text`, mended, and returns its length in `text`.
size_t copy_string(std::string_view text, bool is_key, bool in_array, std::string& repaired) {
  repaired += '"';
  for (size_t i = 1; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"' && closes_string(text.substr(i + 1), is_key, in_array)) {
      repaired += c;
      return i + 1;
    }
    if (c == '"' || static_cast<unsigned char>(c) < 0x20) {
      repaired += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else if (c == '\\' && (text.substr(i).starts_with("\\\"") || text.substr(i).starts_with("\\\\"))) {
      repaired += text.substr(i++, 2);
    } else {
      repaired += c;
    }
  }
  return text.size();
}

}  // namespace

std::optional<size_t> last_event_end(std::string_view text) {
  for (size_t brace = text.rfind('{'); brace != kNone && brace > 0; brace = text.rfind('{', brace - 1)) {
    if (!preceded_by(text, brace, ',')) continue;
    const size_t comma = previous_token(text, brace);
    if (preceded_by(text, comma, '}') && opens_event(text, brace)) return previous_token(text, comma) + 1;
  }
  return std::nullopt;
}

std::optional<size_t> next_event_or_end(std::string_view text) {
  for (size_t at = text.find_first_of("{]", 1); at != kNone; at = text.find_first_of("{]", at + 1)) {
    if (text[at] == '{' ? opens_event(text, at) : preceded_by(text, at, '}')) return at;
  }
  return std::nullopt;
}

std::optional<size_t> next_key(std::string_view text) {
  for (size_t at = text.find('"', 1); at != kNone; at = text.find('"', at + 1)) {
    if (opening_key(text.substr(at))) return at;
  }
  return std::nullopt;
}

std::optional<size_t> event_opened_by(std::string_view text, size_t key) {
  if (!preceded_by(text, key, '{') || !opens_event(text, previous_token(text, key))) return std::nullopt;
  return previous_token(text, key);
}

std::string repair_strings(std::string_view event) {
  std::string repaired;
  std::string open;  // the brackets that enclose this point
  for (size_t at = 0; at < event.size();) {
    const char c = event[at];
    if (c == '"') {
      const bool in_array = open.ends_with('[');
      at += copy_string(event.substr(at), !in_array && !preceded_by(event, at, ':'), in_array, repaired);
      continue;
    }
    if (c == '{' || c == '[') open += c;
    if ((c == '}' || c == ']') && !open.empty()) open.pop_back();
    repaired += event[at++];
  }
  return valid_utf8(repaired);
}

}  // namespace lockstep::parse
