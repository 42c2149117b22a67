#pragma once

#include <fmt/format.h>

#include <concepts>
#include <string_view>

#include "simulate/ids.h"

namespace lockstep::simulate {

// Appends JSON to a buffer, many times faster than a tree of values is built and printed. Nothing is escaped:
// all text comes from the simulator's own tables.
class JsonWriter {
 public:
  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }

  JsonWriter& key(std::string_view name) {
    value(name);
    append(": ");
    needs_comma_ = false;
    return *this;
  }

  JsonWriter& value(std::string_view text) {
    open('"');
    append(text);
    return close('"');
  }

  JsonWriter& value(std::integral auto number) {
    separate();
    const fmt::format_int digits(number);
    append({digits.data(), digits.size()});
    needs_comma_ = true;
    return *this;
  }

  // In microseconds, with three decimals. The time must not be negative.
  JsonWriter& value(Nanos time) {
    value(time.count() / 1000);
    const fmt::format_int padded(1000 + time.count() % 1000);
    text_.push_back('.');
    append({padded.data() + 1, 3});
    return *this;
  }

  JsonWriter& field(std::string_view name, const auto& content) { return key(name).value(content); }

  JsonWriter& new_line() {
    if (needs_comma_) text_.push_back(',');
    text_.push_back('\n');
    needs_comma_ = false;
    return *this;
  }

  [[nodiscard]] std::string_view text() const { return {text_.data(), text_.size()}; }
  // Forgets the text so far, and goes on in the same place of the document.
  void drain() { text_.clear(); }

 private:
  void append(std::string_view text) {
    const size_t size = text_.size();
    text_.resize(size + text.size());
    text.copy(text_.data() + size, text.size());
  }

  void separate() {
    if (needs_comma_) append(", ");
  }

  JsonWriter& open(char bracket) {
    separate();
    text_.push_back(bracket);
    needs_comma_ = false;
    return *this;
  }

  JsonWriter& close(char bracket) {
    text_.push_back(bracket);
    needs_comma_ = true;
    return *this;
  }

  fmt::memory_buffer text_;
  bool needs_comma_ = false;
};

}  // namespace lockstep::simulate
