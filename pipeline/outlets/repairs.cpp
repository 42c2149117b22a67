#include "pipeline/outlets/repairs.h"

#include <fmt/format.h>

#include <set>

#include "core/dates.h"
#include "core/hosts.h"
#include "pipeline/hosts_file.h"
#include "pipeline/parse_file.h"
#include "stages/parse/card_text.h"

namespace lockstep::pipeline {
namespace {

constexpr size_t kMaxRepairsBytes = size_t{16} << 20;
constexpr std::string_view kRemedy =
    "Write a host and then the date of its repair, as in: gpu-002 2026-03-02 14:30";

using Words = std::vector<std::string_view>;

// Nothing within quotes or a node list's brackets separates.
Words split_fields(std::string_view text, std::string_view separators) {
  Words fields;
  size_t begin = 0;
  char closer = '\0';
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && closer != '\0') {
      if (text[i] == closer || (closer == ']' && text[i] == '\n')) closer = '\0';
      if (text[i] != '\n' || closer != '\0') continue;
    }
    if (i < text.size() && !contains(separators, text.substr(i, 1))) {
      const bool opens_quote = text[i] == '"' && (i == 0 || contains(",;\t\n\"", text.substr(i - 1, 1)));
      closer = opens_quote ? '"' : (text[i] == '[' ? ']' : '\0');
      continue;
    }
    fields.push_back(trim(text.substr(begin, i - begin)));
    begin = i + 1;
  }
  return fields;
}

std::string_view without_quotes(std::string_view field) {
  return field.size() >= 2 && field.front() == '"' && field.back() == '"' ? field.substr(1, field.size() - 2)
                                                                          : field;
}

// Such a word cannot be the first of a remark: it would move the time.
bool continues_a_time(std::string_view word) {
  const bool is_zone = word.size() >= 3 && word.size() <= 4 && word.ends_with('T') &&
                       std::ranges::all_of(word, [](char c) { return c >= 'A' && c <= 'Z'; });
  const bool is_offset = word.size() > 1 && contains("+-", word.substr(0, 1)) && is_digit(word[1]);
  return is_zone || is_offset || (is_digit(word.front()) && contains(word, ":")) ||
         is_one_of(lowercase(word), {"am", "pm", "a.m.", "p.m."});
}

// The time that opens `text`, which may go on with remarks.
Nanos leading_time(std::string_view text) {
  const Words words = split(text, " \t,;\"");
  for (size_t count = std::min<size_t>(3, words.size()); count > 0; --count) {
    const auto time = parse_time(fmt::to_string(fmt::join(std::span(words).first(count), " ")));
    if (!time) continue;
    if (count < words.size() && continues_a_time(words[count]))
      throw Error(
          fmt::format("'{}' is not read. Use the 24-hour clock, and a zone such as +01:00", words[count]));
    return *time;
  }
  throw Error("no date follows the host, as year-month-day");
}

// Where a table has them, by its heading.
struct Columns {
  std::string_view separator;
  size_t host = 0;
  size_t date = 0;
};

std::optional<Columns> columns_in(std::string_view heading) {
  if (std::ranges::any_of(heading, is_digit)) return std::nullopt;
  for (const std::string_view separator : {",", ";", "\t", " "}) {
    const std::string lower = lowercase(heading);
    const Words names = split_fields(lower, separator);
    const auto place_of = [&](std::initializer_list<std::string_view> words) -> size_t {
      return std::ranges::find_if(names, [&](auto name) { return contains_any(name, words); }) -
             names.begin();
    };
    const Columns columns{separator, place_of({"host", "node"}),
                          place_of({"date", "time", "when", "repaired"})};
    if (std::max(columns.host, columns.date) < names.size() && columns.host != columns.date) return columns;
  }
  return std::nullopt;
}

std::pair<std::vector<std::string>, Nanos> entry_of(std::string_view line,
                                                    const std::optional<Columns>& columns) {
  std::string_view hosts;
  std::string_view time;
  if (columns && columns->separator != " ") {
    Words fields = split_fields(line, columns->separator);
    fields.resize(std::max({fields.size(), columns->host + 1, columns->date + 1}));
    std::tie(hosts, time) = std::pair(fields[columns->host], fields[columns->date]);
  } else {
    hosts = split_fields(line, " \t,;").front();
    time = line.substr(hosts.size());
    if (hosts.ends_with(':')) hosts.remove_suffix(1);  // as in YAML
  }
  std::vector<std::string> listed;
  try {
    listed = list_hosts(without_quotes(hosts));
  } catch (const Error&) {
    listed.clear();
  }
  if (listed.empty()) throw Error("this is not a host's name");
  return {std::move(listed), leading_time(time.substr(0, time.find('#')))};
}

}  // namespace

dashboards::Repairs parse_repairs(std::string_view text) {
  dashboards::Repairs repairs;
  const std::string tidy = parse::tidy_card_text(text);
  std::optional<Columns> columns;
  size_t listed = 0;
  for (const std::string_view line : split_fields(tidy, "\n")) {
    if (line.find_first_not_of(",;\t\" ") == std::string_view::npos || starts_with_any(line, {"#", "sep="}))
      continue;
    if (listed == 0 && !columns) {
      columns = columns_in(line);
      if (columns) continue;
    }
    try {
      const auto [hosts, time] = entry_of(line, columns);
      listed += hosts.size();
      if (listed > kMaxRanks) throw Error(fmt::format("there are over {} repairs", kMaxRanks));
      for (const std::string& host : hosts) {
        Nanos& latest = repairs[node_name(host)];
        latest = std::max(latest, time);
      }
    } catch (const Error& error) {
      throw Error(fmt::format("line {}: {}. {}", std::count(tidy.data(), line.data(), '\n') + 1, error.what(),
                              kRemedy));
    }
  }
  return repairs;
}

std::vector<std::string> doubts_about(const dashboards::Repairs& repairs, std::span<const RunResult> runs) {
  std::set<std::string> known;
  for (const RunResult& run : runs) {
    for (const RankRow& rank : run.ranks) known.insert(node_name(rank.host));
    for (const Finding& finding : run.findings) {
      for (const std::string& host : finding.hosts) known.insert(node_name(host));
    }
  }
  std::vector<std::string_view> unknown;
  std::vector<std::string_view> planned;
  for (const auto& [host, time] : repairs) {
    if (!known.contains(host)) unknown.push_back(host);
    if (time > current_time() + 24h) planned.push_back(host);
  }
  std::vector<std::string> warnings;
  const auto warn = [&](std::span<const std::string_view> hosts, std::string_view doubt) {
    if (!hosts.empty())
      warnings.push_back(fmt::format("--repairs has {} {}, such as {}.", counted(std::ssize(hosts), "host"),
                                     doubt, hosts.front()));
  };
  warn(unknown, "that no run names");
  warn(planned, "whose date is in the future, and whose faults do not count until then");
  return warnings;
}

dashboards::Repairs read_repairs(const std::filesystem::path& file) {
  return parse_file(file, kMaxRepairsBytes, parse_repairs);
}

std::string render_repairs(const dashboards::Repairs& repairs) {
  std::string text;
  for (const auto& [host, time] : repairs) text += fmt::format("{} {}\n", host, time / 1s);
  return text;
}

dashboards::Repairs parse_stored_repairs(std::string_view text) {
  dashboards::Repairs repairs;
  for (const std::string_view line : split(text, "\n")) {
    const std::vector<std::string_view> words = split(line, " ");
    const int64_t time = words.size() == 2 ? parse_integer(words[1]).value_or(-1) : -1;
    if (time >= 0 && time < Nanos::max() / 1s) repairs[std::string(words[0])] = time * 1s;
  }
  return repairs;
}

}  // namespace lockstep::pipeline
