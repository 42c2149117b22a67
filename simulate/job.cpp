#include "simulate/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

namespace lockstep::simulate {
namespace {

// In the order of FaultKind.
constexpr std::array<FaultNames, 8> kFaultNames{{
    {"compute", "slow_compute", "slow_rank", "compute"},
    {"data", "slow_data", "slow_rank", "data"},
    {"host", "slow_host", "slow_rank", "host"},
    {"pause", "pauses", "slow_rank", "pause"},
    {"network", "slow_link", "slow_rank", "network"},
    {"flap", "flap", "slow_collective", "network"},
    {"stage", "heavy_stage", "imbalance", "stage"},
    {"imbalance", "uneven_data", "imbalance", "data"},
}};

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

template <class Number>
Number parse_number(std::string_view text, std::string_view expected) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || number < 0)
    throw BadJob(fmt::format("'{}' is not {}", text, expected));
  return number;
}

FaultKind parse_kind(std::string_view text) {
  const auto* const found = std::ranges::find(kFaultNames, text, &FaultNames::option);
  if (found != kFaultNames.end()) return static_cast<FaultKind>(found - kFaultNames.begin());
  std::string known;
  for (const FaultNames& names : kFaultNames) known += fmt::format(" {}", names.option);
  throw BadJob(fmt::format("there is no fault '{}'; choose from:{}", text, known));
}

Target parse_target(std::string_view text) {
  using enum Target::Unit;
  using Prefix = std::pair<std::string_view, Target::Unit>;
  for (const auto& [prefix, unit] : {Prefix{"host=", kHost}, {"stage=", kStage}, {"replica=", kReplica}})
    if (text.starts_with(prefix)) return {unit, parse_numbers(text.substr(prefix.size()))};
  return {kRank, parse_numbers(text)};
}

double parse_size(std::string_view text) {
  const bool percent = text.ends_with('%');
  if (percent) text.remove_suffix(1);
  return parse_number<double>(text, "a size such as 0.2 or 20%") / (percent ? 100 : 1);
}

}  // namespace

const FaultNames& names_of(FaultKind kind) { return kFaultNames.at(static_cast<size_t>(kind)); }

std::vector<int> parse_numbers(std::string_view text) {
  const std::string expected = fmt::format("a number from 0 to {} in a list such as 3,8-11", kMaxRanks - 1);
  std::set<int> numbers;
  for (const std::string_view range : split(text, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const int first = parse_number<int>(ends.front().empty() ? range : ends.front(), expected);
    const int last = parse_number<int>(ends.back(), expected);
    if (ends.size() > 2 || last < first || last >= kMaxRanks)
      throw BadJob(fmt::format("'{}' is not {}", range, expected));
    for (int number = first; number <= last; ++number) numbers.insert(number);
  }
  return {numbers.begin(), numbers.end()};
}

Fault parse_fault(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 3 && parts.size() != 4)
    throw BadJob(
        fmt::format("--fault takes KIND:WHO:SIZE[:FIRST_STEP], as in compute:5:20%, not '{}'", text));
  Fault fault{parse_kind(parts[0]), parse_target(parts[1]), parse_size(parts[2])};
  if (parts.size() == 4) fault.first_step = {parse_number<int>(parts[3], "a step's number")};
  return fault;
}

}  // namespace lockstep::simulate
