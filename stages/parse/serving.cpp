#include "stages/parse/serving.h"

#include <fmt/core.h>

#include <charconv>
#include <map>
#include <numeric>

#include "core/algorithms.h"
#include "core/text.h"
#include "stages/parse/json_items.h"
#include "stages/parse/json_text.h"

namespace lockstep::parse {
namespace {

constexpr size_t kLargestRecordBytes = size_t{256} << 20;
constexpr double kLargestFigure = 1e15;
constexpr Nanos kLongestTime = 24h * 365;
constexpr size_t kLongestDate = 32;

// The benchmarks write 0, -1, NaN or null for what they did not measure. All of those give 0.
double figure_in(std::string_view token) {
  token = unquoted(token);
  double figure = 0;
  std::from_chars(token.data(), token.data() + token.size(), figure);
  return figure > 0 && figure < kLargestFigure ? figure : 0;
}

std::optional<Nanos> time_of(double figure, Nanos unit) {
  if (figure <= 0 || figure > ratio(kLongestTime, unit)) return std::nullopt;
  return round_nanos(figure * as_double(unit));
}

// Interpolated as NumPy does, so that it is what the benchmark would have printed. Failed requests have 0.
std::optional<Nanos> percentile(std::vector<double> times_s, double fraction) {
  std::erase(times_s, 0.0);
  if (times_s.empty()) return std::nullopt;
  std::ranges::sort(times_s);
  const double position = fraction * static_cast<double>(times_s.size() - 1);
  const auto below = static_cast<size_t>(position);
  const size_t above = std::min(below + 1, times_s.size() - 1);
  return time_of(std::lerp(times_s[below], times_s[above], position - static_cast<double>(below)), 1s);
}

double sum_of(const std::vector<double>& figures) {
  return std::accumulate(figures.begin(), figures.end(), 0.0);
}

class Record {
 public:
  explicit Record(std::string_view object) {
    const std::vector<std::string_view> items = items_of(object);
    for (size_t i = 0; i + 1 < items.size(); i += 2) members_[unquoted(items[i])] = items[i + 1];
  }

  [[nodiscard]] size_t size() const { return members_.size(); }
  [[nodiscard]] bool has(std::string_view key) const { return members_.contains(key); }
  [[nodiscard]] std::string_view value(std::string_view key) const {
    return has(key) ? members_.at(key) : "";
  }
  [[nodiscard]] std::optional<Nanos> time(std::string_view key, Nanos unit) const {
    return time_of(figure_in(value(key)), unit);
  }
  [[nodiscard]] std::vector<double> figures(std::string_view key) const {
    return project(items_of(value(key)), figure_in);
  }
  // Without `key`, the sum of the list `of_each`.
  [[nodiscard]] int64_t count(std::string_view key, std::string_view of_each = "") const {
    return std::llround(
        std::min(kLargestFigure, has(key) ? figure_in(value(key)) : sum_of(figures(of_each))));
  }

 private:
  std::map<std::string_view, std::string_view> members_;
};

// In seconds, for each request. A streamed chunk may hold several tokens, so there may be fewer gaps.
std::vector<double> times_per_token(const Record& record) {
  const std::vector<double> lengths = record.figures("output_lens");
  std::vector<double> times;
  for (const std::string_view request : items_of(record.value("itls"))) {
    const std::vector<double> gaps = project(items_of(request), figure_in);
    const double tokens =
        times.size() < lengths.size() ? lengths[times.size()] - 1 : static_cast<double>(gaps.size());
    times.push_back(tokens > 0 ? sum_of(gaps) / tokens : 0);
  }
  return times;
}

// `vllm bench serve` and sglang.bench_serving.
ServingResult read_serving(const Record& record) {
  const std::vector<double> ttfts = record.figures("ttfts");
  const std::vector<double> tpots = times_per_token(record);
  const auto stated_or_computed = [&](std::string_view figure, const std::vector<double>& times,
                                      int percent) {
    std::optional<Nanos> stated =
        percent == 50 ? record.time(fmt::format("median_{}_ms", figure), 1ms) : std::nullopt;
    if (!stated) stated = record.time(fmt::format("p{}_{}_ms", percent, figure), 1ms);
    return stated ? stated : percentile(times, percent / 100.0);
  };
  return {.median_ttft = stated_or_computed("ttft", ttfts, 50),
          .p99_ttft = stated_or_computed("ttft", ttfts, 99),
          .median_tpot = stated_or_computed("tpot", tpots, 50),
          .p99_tpot = stated_or_computed("tpot", tpots, 99),
          .duration = record.time("duration", 1s),
          .requests = record.has("completed") ? record.count("completed")
                                              : std::ssize(ttfts) - std::ranges::count(ttfts, 0.0),
          .input_tokens = record.count("total_input_tokens", "input_lens"),
          .output_tokens = record.count("total_output_tokens", "output_lens")};
}

// sglang.bench_one_batch, whose requests all start together.
ServingResult read_one_batch(const Record& record) {
  const double batch = figure_in(record.value("batch_size"));
  const auto tokens = [&](std::string_view key) {
    return std::llround(std::min(kLargestFigure, batch * figure_in(record.value(key))));
  };
  return {.median_ttft = record.time("prefill_latency", 1s),
          .median_tpot = record.time("median_decode_latency", 1s),
          .batch_latency = record.time("total_latency", 1s),
          .duration = record.time("total_latency", 1s),
          .requests = record.count("batch_size"),
          .input_tokens = tokens("input_len"),
          .output_tokens = tokens("output_len")};
}

std::optional<Benchmark> recognise_benchmark(const Record& record) {
  if (record.has("median_ttft_ms") || record.has("ttfts") ||
      (record.has("request_throughput") && record.has("completed")) ||
      (record.has("mean_ttft_ms") && (record.has("request_throughput") || record.has("completed")))) {
    return Benchmark{.kind = BenchmarkKind::kServing, .result = read_serving(record)};
  }
  // `vllm bench latency`. Many other programs write an "avg_latency" too.
  if (record.has("avg_latency") &&
      (record.has("percentiles") || record.size() == (record.has("latencies") ? 2 : 1))) {
    return Benchmark{.kind = BenchmarkKind::kLatency,
                     .result = {.batch_latency = record.time("avg_latency", 1s)}};
  }
  if (record.has("prefill_latency") && record.has("total_latency"))
    return Benchmark{.kind = BenchmarkKind::kLatency, .result = read_one_batch(record)};
  if (record.has("elapsed_time") && record.has("total_num_tokens")) {  // `vllm bench throughput`
    return Benchmark{.kind = BenchmarkKind::kThroughput,
                     .result = {.duration = record.time("elapsed_time", 1s),
                                .requests = record.count("num_requests"),
                                .total_tokens = record.count("total_num_tokens")}};
  }
  if (record.has("successful_requests") && record.has("total_latency")) {  // sglang.bench_offline_throughput
    return Benchmark{.kind = BenchmarkKind::kThroughput,
                     .result = {.duration = record.time("total_latency", 1s),
                                .requests = record.count("successful_requests"),
                                .input_tokens = record.count("total_input_tokens"),
                                .output_tokens = record.count("total_output_tokens")}};
  }
  return std::nullopt;
}

// False if the object is no benchmark's.
bool add_record(std::string_view object, std::vector<Benchmark>& benchmarks) {
  const Record record(object);
  std::optional<Benchmark> benchmark = recognise_benchmark(record);
  if (!benchmark) return false;
  ServingResult& result = benchmark->result;
  if (result.total_tokens == 0) result.total_tokens = result.input_tokens + result.output_tokens;
  const std::string_view date = unquoted(record.value("date"));
  const bool is_dated = !date.empty() && date.size() <= kLongestDate &&
                        date.find_first_not_of("0123456789-") == std::string_view::npos;
  benchmark->label = is_dated ? std::string(date) : std::to_string(benchmarks.size() + 1);
  benchmarks.push_back(std::move(*benchmark));
  return true;
}

// Grows the window until it holds the value that begins at `begin`.
Extent measure_record(Window& window, size_t begin) {
  Extent extent = measure_value(window.text().substr(begin));
  while (extent.state == Extent::kUnfinished && window.extend(kLargestRecordBytes))
    extent = measure_value(window.text().substr(begin));
  return extent;
}

// Consumes up to the first place that `find` gives. False if the text ends first.
bool skip_to(Window& window, auto find) {
  while (true) {
    const size_t at = find(window.text());
    window.consume(std::min(at, window.text().size()));
    if (at != std::string_view::npos) return true;
    if (!window.fill()) return false;
  }
}

std::string describe_damage(const Window& window, Extent extent) {
  if (extent.state == Extent::kUnfinished && !window.exhausted()) {
    return fmt::format(
        "the record at byte {} is over the limit of {} MiB. Save it without each request's details.",
        window.offset(), kLargestRecordBytes >> 20);
  }
  return fmt::format(
      "the record at byte {} is {}, and is left out. Copy the file again, or remove that line.",
      window.offset(), extent.state == Extent::kUnfinished ? "cut off" : "not valid JSON");
}

}  // namespace

JobLog read_benchmarks(Window& window) {
  window.fill();
  // Most JSON files are something else, and some are huge.
  const std::string_view head = window.text();
  const size_t begin = head.find_first_not_of(" \t\r\n[");
  if (begin == std::string_view::npos || head[begin] != '{' ||
      !contains_any(
          head, {"\"completed\"", "ttft", "_latency\"", "\"latencies\"", "\"itls\"", "\"elapsed_time\""})) {
    return {};
  }
  JobLog log;
  Extent extent = measure_record(window, begin);
  if (extent.state != Extent::kWhole ||
      !add_record(window.text().substr(begin, extent.length), log.benchmarks))
    return {};
  log.header.from_library = true;
  window.consume(begin + extent.length);

  while (skip_to(window, [](std::string_view text) { return text.find_first_not_of(" \t\r\n,[]"); })) {
    extent = window.text().starts_with('{') ? measure_record(window, 0) : Extent();
    if (extent.state == Extent::kWhole) {
      add_record(window.text().substr(0, extent.length), log.benchmarks);
      window.consume(extent.length);
      continue;
    }
    if (log.header.damage.empty()) log.header.damage = describe_damage(window, extent);
    skip_to(window, [](std::string_view text) { return text.find('\n'); });
  }
  return log;
}

}  // namespace lockstep::parse
