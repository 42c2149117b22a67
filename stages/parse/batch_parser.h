#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "stages/parse/raw_event.h"

namespace lockstep::parse {

// Runs simdjson On-Demand over a stretch of comma-separated events.
class BatchParser {
 public:
  // Called with the offset in the batch of each event that the handler turns down.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_rejected(size_t offset) = 0;
  };

  BatchParser(ChromeTraceHandler& handler, Listener& listener);
  ~BatchParser();

  // Hands over events until the batch or the enclosing array ends, or one cannot be parsed, and returns the
  // length of those handed over. The batch needs Window::kMargin bytes on either side. It is changed during
  // the call and restored.
  size_t parse(std::span<char> batch);

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;  // keeps simdjson's header out of this one
};

}  // namespace lockstep::parse
