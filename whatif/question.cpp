#include "whatif/question.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <charconv>

#include "core/algorithms.h"
#include "core/error.h"
#include "core/text.h"

namespace lockstep::whatif {
namespace {

constexpr std::array kKnobs{Knob::kScaleUpBandwidth, Knob::kScaleOutBandwidth, Knob::kScaleUpLatency,
                            Knob::kScaleOutLatency, Knob::kComputeSpeed};
constexpr std::array kUsualFactors{0.25, 0.5, 2.0, 4.0, 8.0};
// Beyond this, times in nanoseconds could overflow.
constexpr double kLargestFactor = 1e4;

struct Unit {
  std::string_view spelling;
  double size;
};
// In bytes a second, and in seconds. Case tells bits from bytes.
constexpr Unit kRates[] = {{"TB/s", 1e12},    {"GB/s", 1e9},     {"MB/s", 1e6},       {"Tb/s", 1e12 / 8},
                           {"Gb/s", 1e9 / 8}, {"Mb/s", 1e6 / 8}, {"Gbit/s", 1e9 / 8}, {"Mbit/s", 1e6 / 8},
                           {"Gbps", 1e9 / 8}, {"Mbps", 1e6 / 8}, {"GBps", 1e9}};
constexpr Unit kTimes[] = {{"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"ns", 1e-9}};

bool is_bandwidth(Knob knob) { return knob == Knob::kScaleUpBandwidth || knob == Knob::kScaleOutBandwidth; }
Level level_of(Knob knob) {
  return knob == Knob::kScaleUpBandwidth || knob == Knob::kScaleUpLatency ? Level::kScaleUp
                                                                          : Level::kScaleOut;
}

class Interpreter {
 public:
  explicit Interpreter(const Context& context) : context_(context) {}

  Interpretation interpret(const Question& question) && {
    for (const auto& [knob, text] : question.knobs) {
      if (!text.empty()) turn(knob, text);
    }
    scenario_.node_size = question.node_size;
    if (question.node_size) result_.changes.push_back(fmt::format("nodes of {}", *question.node_size));
    if (!question.algorithm.empty()) choose_algorithm(question.algorithm);
    for (const std::string& text : question.kernel_speeds) speed_up_kernels(text);
    mend(question);
    scenario_.is_balanced = question.is_balanced;
    if (question.is_balanced) result_.changes.emplace_back("balanced work");
    if (question.sweeps) sweep(*question.sweeps);
    return std::move(result_);
  }

 private:
  // What an absolute value is compared with. A card gives line rates, as users do; the fit gives what gets
  // through.
  [[nodiscard]] double present_value(Knob knob) const {
    const Level level = level_of(knob);
    const Link& link = context_.study.network().usual(level);
    if (!is_bandwidth(knob)) return link.latency;
    const Workload::Number stated = level == Level::kScaleUp ? context_.card.scale_up_bytes_per_second
                                                             : context_.card.scale_out_bytes_per_second;
    if (stated || link.source != Source::kAssumed) return stated.value_or(link.bandwidth);
    throw UsageError(
        fmt::format("--{}: the present bandwidth is not known. Give a factor such as 2x, or --nccl-tests, or "
                    "put bandwidth_gbps in the card.",
                    option_of(knob)));
  }

  // `option` is the one that `text` was given with.
  [[nodiscard]] double factor_of(Knob knob, std::string_view option, std::string_view text) const {
    text = trim(text);
    double number = 0;
    const std::string_view unit =
        trim(text.substr(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data()));
    const bool is_speed = knob == Knob::kComputeSpeed;
    const std::span<const Unit> units =
        is_speed ? std::span<const Unit>() : (is_bandwidth(knob) ? std::span<const Unit>(kRates) : kTimes);
    const auto known = std::ranges::find(units, unit, &Unit::spelling);
    if (known == units.end() && !is_one_of(unit, {"x", "X", "×"}) && !(is_speed && unit.empty())) {
      throw UsageError(fmt::format("cannot read --{} '{}'. Give a factor such as 2x or 0.5x{}.", option, text,
                                   is_speed ? ""
                                            : (is_bandwidth(knob) ? ", or a rate such as 400Gb/s or 50GB/s"
                                                                  : ", or a time such as 5us")));
    }
    const double factor = known == units.end() ? number : number * known->size / present_value(knob);
    const double least = is_speed || is_bandwidth(knob) ? 1 / kLargestFactor : 0;
    if (factor >= least && factor <= kLargestFactor && is_digit(text.front() == '.' ? '0' : text.front()))
      return factor;
    throw UsageError(fmt::format("--{} {} is out of range. It has to come to between {}x and {}x.", option,
                                 text, least, kLargestFactor));
  }

  void turn(Knob knob, std::string_view text) {
    const double factor = scenario_[knob] = factor_of(knob, option_of(knob), text);
    std::string phrase = fmt::format("{:.3g}x the {}", factor, option_of(knob));
    phrase[phrase.rfind('-')] = ' ';
    if (is_bandwidth(knob) && contains(lowercase(text), "b"))
      phrase += fmt::format(" of {:.4g} Gb/s", present_value(knob) * 8 / 1e9);
    result_.changes.push_back(std::move(phrase));
    if (knob == Knob::kComputeSpeed || context_.study.uses(level_of(knob))) return;
    result_.warnings.push_back(
        fmt::format("no call {}, so --{} matters only with another --node-size",
                    level_of(knob) == Level::kScaleUp ? "has two members on one node" : "leaves its node",
                    option_of(knob)));
  }

  void choose_algorithm(std::string name) {
    std::ranges::replace(name = lowercase(name), '_', '-');
    scenario_.network.algorithm = from_name<Algorithm>(name);
    if (!scenario_.network.algorithm)
      throw UsageError(fmt::format("there is no --algorithm '{}'. Choose from {}.", name,
                                   fmt::join(spellings(Algorithm{}), ", ")));
    result_.changes.push_back(fmt::format("collectives by {}", name));
  }

  // A pattern without a wildcard may stand anywhere in a name.
  void speed_up_kernels(const std::string& text) {
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos || equals == 0)
      throw UsageError(
          fmt::format("cannot read --kernel-speed '{}'. Give PATTERN=FACTOR, as in 'gemm=2x'.", text));
    const std::string pattern = text.substr(0, equals);
    const double factor =
        factor_of(Knob::kComputeSpeed, "kernel-speed", std::string_view(text).substr(equals + 1));
    int64_t kernels = 0;
    for (const auto& [hash, name] : context_.names) {
      const bool fits = contains(lowercase(name.text), lowercase(pattern)) ||
                        fnmatch(pattern.c_str(), name.text.c_str(), FNM_CASEFOLD) == 0;
      if (!fits || name.role == Role::kCommunication) continue;
      const double speed = scenario_.kernel_speeds.try_emplace(hash, 1).first->second *= factor;
      if (std::abs(std::log(speed * scenario_.compute_speed)) > std::log(2 * kLargestFactor))
        throw UsageError(fmt::format(
            "--kernel-speed {} is out of range, with the other speeds that apply. Give milder ones.", text));
      ++kernels;
    }
    if (kernels == 0)
      throw UsageError(fmt::format(
          "no kernel or copy fits '{}'. The run's top_kernels in report.json has their names.", pattern));
    result_.changes.push_back(
        fmt::format("{:.3g}x the speed of {} like '{}'", factor, counted(kernels, "kernel"), pattern));
  }

  void mend(const Question& question) {
    const std::optional<RankSet> given = RankSet::parse(question.mended);
    if (!given)
      throw UsageError(fmt::format("cannot read --mend '{}'. Give ranks, as in 3,8-11.", question.mended));
    std::vector<TraceRank> ranks = given->to_vector();
    for (const TraceRank rank : ranks) {
      if (!std::ranges::binary_search(context_.study.graphs().front().programs(), rank, {}, &Program::rank))
        throw UsageError(
            fmt::format("--mend: rank {} has no trace of these steps. Give one that has.", rank.value));
    }
    if (question.without_stragglers) {
      append(ranks, context_.stragglers.to_vector());
      if (context_.stragglers.empty())
        result_.warnings.emplace_back(
            "the diagnosis names no slow rank, so --without-stragglers changes nothing");
    }
    sort_unique(ranks);
    scenario_.mended = RankSet(ranks);
    if (!ranks.empty())
      result_.changes.push_back(
          fmt::format("{} {} mended", ranks.size() == 1 ? "rank" : "ranks", scenario_.mended.to_string()));
  }

  void sweep(std::vector<std::string> sweeps) {
    std::erase(sweeps, "");
    if (sweeps.empty()) sweeps = project(kKnobs, [](Knob knob) { return std::string(option_of(knob)); });
    for (const std::string& text : sweeps) {
      const std::string_view option = std::string_view(text).substr(0, text.find('='));
      const auto* const knob = std::ranges::find(kKnobs, option, option_of);
      if (knob == kKnobs.end())
        throw UsageError(fmt::format("cannot --sweep '{}'. Choose from {}.", option,
                                     fmt::join(project(kKnobs, option_of), ", ")));
      std::vector<double> factors =
          project(split(std::string_view(text).substr(option.size()), "=,"),
                  [&](std::string_view value) { return factor_of(*knob, "sweep", value); });
      if (factors.empty()) factors.assign(kUsualFactors.begin(), kUsualFactors.end());
      for (const double factor : factors) result_.sweep.push_back({*knob, factor});
    }
  }

  const Context& context_;
  Interpretation result_;
  Scenario& scenario_ = result_.scenario;
};

}  // namespace

std::string_view option_of(Knob knob) {
  constexpr auto kOptions = spelled("scale-up-bandwidth", "scale-out-bandwidth", "scale-up-latency",
                                    "scale-out-latency", "compute-speed");
  return kOptions[static_cast<size_t>(knob)];
}

Interpretation interpret(const Question& question, const Context& context) {
  return Interpreter(context).interpret(question);
}

}  // namespace lockstep::whatif
