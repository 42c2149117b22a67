#include "stages/parse/batch_parser.h"

#include <simdjson.h>

#include <cstring>

#include "core/text.h"
#include "stages/parse/window.h"

namespace lockstep::parse {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(Window::kMargin >= simdjson::SIMDJSON_PADDING + 2);

// Changes one byte until it goes out of scope.
class Patch {
 public:
  Patch(char& byte, char value) : byte_(byte), original_(std::exchange(byte, value)) {}
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;
  ~Patch() { byte_ = original_; }

 private:
  char& byte_;
  char original_;
};

// `quoted` includes the closing quote. Reading past a shorter key is safe, thanks to the margin.
template <size_t N>
bool key_is(const char* key, const char (&quoted)[N]) {
  return std::memcmp(key, quoted, N - 1) == 0;
}

std::string_view* field_for(const char* key, RawEvent& event) {
  if (key_is(key, "ph\"")) return &event.phase;
  if (key_is(key, "ts\"")) return &event.ts;
  if (key_is(key, "cat\"")) return &event.category;
  if (key_is(key, "pid\"")) return &event.pid;
  if (key_is(key, "tid\"")) return &event.tid;
  if (key_is(key, "dur\"")) return &event.dur;
  if (key_is(key, "name\"")) return &event.name;
  return nullptr;
}

}  // namespace

class BatchParser::Walker {
 public:
  Walker(ChromeTraceHandler& handler, Listener& listener) : handler_(handler), listener_(listener) {}

  size_t parse(std::span<char> batch) {
    // The batch becomes an array where it lies. On-Demand may look one byte past a malformed document.
    char* const begin = batch.data();
    end_ = begin + batch.size();
    const Patch opening(begin[-1], '[');
    const Patch closing(end_[0], ']');
    const Patch beyond(end_[1], ' ');

    ondemand::document document;
    ondemand::array events;
    const size_t length = batch.size() + 2;
    if (failed(parser_.iterate(begin - 1, length, length + simdjson::SIMDJSON_PADDING).get(document)) ||
        failed(document.get_array().get(events))) {
      return 0;
    }

    const char* parsed_to = begin;
    for (auto element : events) {
      std::string_view brace;
      ondemand::object object;
      const char* after = nullptr;
      if (failed(element.raw_json_token().get(brace)) || failed(element.get_object().get(object)) ||
          !read_fields(object) || failed(document.current_location().get(after))) {
        break;
      }
      if (!handler_.on_event(event_)) listener_.on_rejected(brace.data() - begin);
      parsed_to = after;
    }
    return parsed_to - begin;
  }

 private:
  static bool failed(simdjson::error_code code) { return code != simdjson::SUCCESS; }

  bool read_fields(ondemand::object& object) {
    event_.phase = event_.category = event_.name = event_.pid = event_.tid = event_.ts = event_.dur = {};
    event_.args.clear();
    for (auto member : object) {
      if (failed(member.error())) return false;
      ondemand::field& field = member.value_unsafe();  // copying it shows in profiles
      const char* key = field.key().raw();
      if (std::string_view* token = field_for(key, event_)) {
        *token = field.value().raw_json_token();
        while (!token->empty() && is_space(token->back())) token->remove_suffix(1);
      } else if (key_is(key, "args\"") && handler_.needs_args(event_) && !read_args(field.value())) {
        return false;
      }
    }
    return true;
  }

  bool read_args(ondemand::value& value) {
    if (!value.raw_json_token().starts_with('{')) return true;
    ondemand::object args;
    if (failed(value.get_object().get(args))) return false;
    for (auto member : args) {
      if (failed(member.error())) return false;
      ondemand::field& field = member.value_unsafe();
      event_.args.push_back({rest_from(field.key().raw()), rest_from(field.value().raw_json_token().data())});
    }
    return true;
  }

  // Includes the two patched bytes, so that a lookup can always see the byte after a key.
  [[nodiscard]] std::string_view rest_from(const char* start) const { return {start, end_ + 2}; }

  ChromeTraceHandler& handler_;
  Listener& listener_;
  ondemand::parser parser_;
  RawEvent event_;
  char* end_ = nullptr;
};

BatchParser::BatchParser(ChromeTraceHandler& handler, Listener& listener)
    : walker_(std::make_unique<Walker>(handler, listener)) {}

BatchParser::~BatchParser() = default;

size_t BatchParser::parse(std::span<char> batch) { return walker_->parse(batch); }

}  // namespace lockstep::parse
