#pragma once

#include <nlohmann/json.hpp>

#include "core/formats.h"
#include "core/records.h"
#include "core/trace.h"
#include "stages/parse/shared_files.h"

// Our records as the files of a shared run spell them. A member's name is its key, so renaming one changes
// the format. A missing key keeps its default.
namespace nlohmann {

template <class Tag, class Rep>
struct adl_serializer<lockstep::Id<Tag, Rep>> {
  static void to_json(json& to, lockstep::Id<Tag, Rep> id) { to = id.value; }
  static void from_json(const json& from, lockstep::Id<Tag, Rep>& id) { from.get_to(id.value); }
};

template <>
struct adl_serializer<lockstep::Nanos> {
  static void to_json(json& to, lockstep::Nanos time) { to = time.count(); }
  static void from_json(const json& from, lockstep::Nanos& time) {
    time = lockstep::Nanos(from.get<int64_t>());
  }
};

template <lockstep::SpelledEnum E>
struct adl_serializer<E> {
  static void to_json(json& to, E value) { to = name_of(value); }
  static void from_json(const json& from, E& value) {
    const std::optional<E> named = lockstep::from_name<E>(from.get<std::string>());
    lockstep::parse::require_shared(named.has_value(), "it has a word that this release does not know");
    value = *named;
  }
};

template <class T>
struct adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& value) { to = value ? json(*value) : json(); }
  static void from_json(const json& from, std::optional<T>& value) {
    value = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

template <>
struct adl_serializer<lockstep::RankSet> {
  static void to_json(json& to, const lockstep::RankSet& ranks) { to = ranks.to_string(); }
  static void from_json(const json& from, lockstep::RankSet& ranks) {
    std::optional<lockstep::RankSet> parsed = lockstep::RankSet::parse(from.get<std::string>());
    lockstep::parse::require_shared(parsed.has_value(), "a list of ranks cannot be read");
    ranks = std::move(*parsed);
  }
};

}  // namespace nlohmann

#define LOCKSTEP_JSON NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace lockstep {

LOCKSTEP_JSON(Interval, begin, end)
LOCKSTEP_JSON(Group, name, description, members, size, backend)

LOCKSTEP_JSON(TraceHeader, profiler, rank, world_size, host, device, device_index, job_id, process, time_base,
              span, dropped_events, cut_short)
LOCKSTEP_JSON(Name, text, kind, role, op, step_number, copy, phase, expert, family)
LOCKSTEP_JSON(Track, process, thread)
LOCKSTEP_JSON(CallArgs, op, size, group, sequence, peer, group_size, sm_coverage, splits)
LOCKSTEP_JSON(WorkArgs, amount, bytes, flops, sm_coverage)

LOCKSTEP_JSON(RecordHeader, rank, world_size, least_world_size, last_seen, calls, finished_calls)
LOCKSTEP_JSON(RecordedGroup, group, local_id, entered, finished, has_transfers)
LOCKSTEP_JSON(RecordedCall, group, position, sequence, op, state, peer, input_elements, output_elements, type,
              algorithm, splits, created, timeout, timed_out_after)
LOCKSTEP_JSON(RankRecord, header, groups, calls, from_log)

namespace parse {

// Reads the value at a JSON `pointer`. If a `format` is given, the value's sibling of that name must state
// it. Throws SharedFileError, NewerFormat or OverLimit.
template <class T>
T decode_shared(std::string_view text, const std::string& pointer = "",
                const StoredFormat* format = nullptr) try {
  check_nesting(text);
  require_shared(text.find("\\u0000") == std::string_view::npos, "its text has a NUL");
  const auto json = nlohmann::json::parse(text);
  const nlohmann::json::json_pointer place(pointer);
  if (format != nullptr) {
    const std::string stated = json.at(place.parent_pointer() / "format");
    format->refuse_newer(stated);
    require_shared(stated == format->tag(), "its format is unknown");
  }
  return json.at(place).get<T>();
} catch (const nlohmann::json::exception&) {
  throw SharedFileError("its JSON is malformed, or a value is of the wrong type");
}

}  // namespace parse
}  // namespace lockstep
