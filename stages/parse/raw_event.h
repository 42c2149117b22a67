#pragma once

#include <string_view>
#include <vector>

namespace lockstep::parse {

// One element of a Chrome trace's array, as undecoded views of the file's text. A missing field is empty.
struct RawEvent {
  // Each view runs from the start of its key or value to somewhere beyond its end.
  struct Arg {
    std::string_view key;  // after the opening quote
    std::string_view value;
  };

  std::string_view phase, category, name, pid, tid, ts, dur;  // whole tokens, with any quotes
  std::vector<Arg> args;

  // The text from this argument's value on, or nothing.
  [[nodiscard]] std::string_view arg(std::string_view key) const {
    for (const Arg& candidate : args) {
      if (candidate.key.starts_with(key) && candidate.key[key.size()] == '"') return candidate.value;
    }
    return {};
  }
};

// Turns one producer's Chrome trace into tables. Views last only for the call.
class ChromeTraceHandler {
 public:
  virtual ~ChromeTraceHandler() = default;

  // A top-level key, before its value is read.
  virtual void on_key(std::string_view key) = 0;
  virtual void on_member(std::string_view key, std::string_view json) = 0;

  // Asked on reaching `args`, with the fields seen so far. Skipping them is much cheaper than listing them.
  virtual bool needs_args(const RawEvent& event) = 0;
  // False if the event makes no sense.
  virtual bool on_event(const RawEvent& event) = 0;
};

}  // namespace lockstep::parse
