#pragma once

#include <optional>
#include <string>
#include <string_view>

// Educated guesses about trace JSON, for where it cannot be parsed: from its far end, or after damage.
namespace lockstep::parse {

// One past the last `}` that seems to end an event which another follows.
std::optional<size_t> last_event_end(std::string_view text);

// Where reading can resume after the damage that opens `text`: at the next event's `{`, or at the `]` that
// closes the array of events.
std::optional<size_t> next_event_or_end(std::string_view text);

// The opening quote of the next `"key":` after the first byte.
std::optional<size_t> next_key(std::string_view text);

// The `{` before the key at `key`, if that seems to be the first of an event.
std::optional<size_t> event_opened_by(std::string_view text, size_t key);

// Escapes what profilers are known to leave raw inside strings: quotes, control bytes and invalid UTF-8.
std::string repair_strings(std::string_view event);

}  // namespace lockstep::parse
