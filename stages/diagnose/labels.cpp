#include "stages/diagnose/labels.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/text.h"

namespace lockstep::diagnose {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kExample = R"({"run": "job-7", "fault": "compute", "culprits": [5]})";

// Nothing for a hang. A slow link or a heavy stage leaves each rank's work like its peers'.
std::optional<Ailment> ailment_of(const std::string& fault) {
  if (is_one_of(fault, {"compute", "slow_compute"})) return Ailment::kCompute;
  if (is_one_of(fault, {"data", "slow_data"})) return Ailment::kData;
  if (is_one_of(fault, {"host", "slow_host"})) return Ailment::kHost;
  if (is_one_of(fault, {"pause", "pauses"})) return Ailment::kPause;
  if (is_one_of(fault, {"imbalance", "overload", "uneven_data", "large_batches"})) return Ailment::kOverload;
  if (is_one_of(fault, {"none", "network", "slow_link", "flap", "stage", "heavy_stage"}))
    return Ailment::kNone;
  if (is_one_of(fault, {"not_entered", "mismatch", "deadlock", "stalled", "silent", "crash"}))
    return std::nullopt;
  throw Error(fmt::format(
      "'{}' is no fault. Use none, compute, data, host, pause, imbalance, network, flap or stage.", fault));
}

const Json& field(const Json& object, const char* key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end() || found->type() != type) {
    throw Error(
        fmt::format("it has no {} \"{}\". Write each line like {}.", Json(type).type_name(), key, kExample));
  }
  return *found;
}

// Spreadsheets and data frames write 5 as 5.0 or "5".
TraceRank rank_in(const Json& value) {
  double number = value.is_number() ? value.get<double>() : -1;
  if (value.is_string()) number = static_cast<double>(parse_integer(value.get<std::string>()).value_or(-1));
  return number >= 0 && number < kMaxRanks && number == std::floor(number)
             ? TraceRank(static_cast<int32_t>(number))
             : kNoRank;
}

// False for a hang.
bool add_fault(const Json& entry, const char* ranks_key, Ailments& ailments) {
  const auto fault = field(entry, "fault", Json::value_t::string).get<std::string>();
  const std::optional<Ailment> ailment = ailment_of(fault);
  if (ailment.value_or(Ailment::kNone) == Ailment::kNone) return ailment.has_value();

  const Json& ranks = field(entry, ranks_key, Json::value_t::array);
  if (ranks.empty() || std::ranges::any_of(ranks, [](const Json& rank) { return rank_in(rank) == kNoRank; }))
    throw Error(fmt::format("\"{}\" has to list the ranks with the fault, as in {}.", ranks_key, kExample));
  for (const Json& rank : ranks) ailments[rank_in(rank)] = *ailment;
  return true;
}

void add_line(std::string_view line, Labels& labels, std::set<std::string>& seen) {
  const Json entry = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!entry.is_object())
    throw Error(fmt::format("it is no JSON object. Write each line like {}.", kExample));
  const auto run = field(entry, "run", Json::value_t::string).get<std::string>();
  if (!seen.insert(run).second)
    throw Error(fmt::format("run '{}' is labelled twice. List several faults under \"faults\".", run));

  Ailments ailments;
  if (entry.contains("faults")) {
    for (const Json& fault : field(entry, "faults", Json::value_t::array)) {
      if (!add_fault(fault, "ranks", ailments)) return;
    }
  } else if (!add_fault(entry, "culprits", ailments)) {
    return;
  }
  labels[run] = std::move(ailments);
}

}  // namespace

Labels parse_labels(std::string_view json_lines) {
  Labels labels;
  std::set<std::string> seen;
  for (const std::string_view line : split(json_lines, "\r\n")) {
    try {
      if (!trim(line).empty()) add_line(line, labels, seen);
    } catch (const Error& error) {
      throw Error(
          fmt::format("line {}: {}", 1 + std::count(json_lines.data(), line.data(), '\n'), error.what()));
    }
  }
  return labels;
}

}  // namespace lockstep::diagnose
