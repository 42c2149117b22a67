#include "tuning/search/tuning_file.h"

#include <fmt/format.h>

#include <cstdlib>

#include "core/algorithms.h"
#include "core/card_values.h"
#include "core/text.h"
#include "tuning/search/settings_file.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

// Those that the search sets, that bash keeps for itself, or without which few programs start.
bool is_reserved(std::string_view variable) {
  constexpr std::string_view kReserved =
      "TRACE_DIR WORKLOAD_NAME PATH HOME USER SHELL PWD OLDPWD TMPDIR LANG TERM HOSTNAME IFS ENV CDPATH PS4 "
      "SHELLOPTS UID EUID PPID GROUPS RANDOM SRANDOM SECONDS LINENO SHLVL OPTIND PIPESTATUS FUNCNAME _ "
      "LD_LIBRARY_PATH LD_PRELOAD PYTHONPATH PYTHONHOME";
  return std::ranges::count(split(kReserved, " "), variable) > 0 ||
         starts_with_any(variable, {"BASH", "LOCKSTEP_", "SLURM_JOB"});
}

enum class Type : uint8_t { kInt, kFloat, kBool, kStr };
constexpr auto spellings(Type) { return spelled("int", "float", "bool", "str"); }

std::optional<Value> parse_value(const std::string& text, Type type) {
  switch (type) {
    case Type::kInt: return parse_integer(text);
    case Type::kFloat: return parse_real(text);
    case Type::kBool: return parse_flag(text);
    case Type::kStr: break;
  }
  return text;
}

// False only if it has none. A space that is too large to walk is left to the policy.
bool may_be_satisfied(const Space& space) {
  constexpr int kMostWalked = 2'000'000;
  Config config(space.parameters.size());
  for (int walked = 0; walked < kMostWalked && space.objection_to(config); ++walked) {
    size_t place = 0;
    while (place < config.size() && ++config[place] == space.parameters[place].choices.size())
      config[place++] = 0;
    if (place == config.size()) return false;
  }
  return true;
}

class Reader {
 public:
  Reader(const fs::path& path, const Warn& warn) : file_(path), warn_(warn) {
    tuning_.folder = fs::absolute(path).parent_path();
  }

  Tuning read() && {
    expect("", {"config_space", "optimization_goal", "publish_dir", "constraints", "first", "repeats",
                "min_ranks", "budget", "patience", "parallel", "time_limit", "policy", "agent", "seed",
                "launcher", "sbatch_options"});
    read_space();
    read_objective();
    if (file_.has("first")) read_first();
    read_limits();
    read_means();
    return std::move(tuning_);
  }

 private:
  void expect(const std::string& path, std::initializer_list<std::string_view> keys) const {
    for (const std::string& warning : file_.strangers(path, keys)) warn_(warning);
  }

  template <SpelledEnum E>
  [[nodiscard]] E choice(const std::string& path, const std::string& word) const {
    if (const std::optional<E> value = from_name<E>(lowercase(word))) return *value;
    file_.fail(path,
               fmt::format("`{}` is `{}`. Write one of {}.", path, word, fmt::join(spellings(E{}), ", ")));
  }

  [[nodiscard]] Nanos duration(const std::string& path) const {
    if (const std::optional<Nanos> time = parse_duration(file_.text(path))) return *time;
    file_.fail(path, fmt::format("`{}` is `{}`. Write a time such as 90s, 30m, 2h or 1:30:00.", path,
                                 file_.text(path)));
  }

  [[nodiscard]] double positive(const std::string& path) const {
    if (file_.number(path) <= 0) file_.fail(path, fmt::format("`{}` has to be more than 0.", path));
    return file_.number(path);
  }

  [[nodiscard]] std::string read_key(const std::string& path) const {
    std::string key = file_.text(path);
    const std::string variable = variable_of(key);
    const auto fits = [](char c) { return is_alphanumeric(c) || c == '_'; };
    if (key.empty() || is_digit(key.front()) || !std::ranges::all_of(key, fits)) {
      file_.fail(path,
                 fmt::format("the key `{}` cannot be a variable's name. Use letters, digits and '_', and "
                             "do not start with a digit.",
                             key));
    }
    if (is_reserved(variable))
      file_.fail(path, fmt::format("the key `{}` would overwrite ${}. Rename it.", key, variable));
    for (const Parameter& other : tuning_.space.parameters) {
      if (variable_of(other.key) == variable)
        file_.fail(path, fmt::format("the keys `{}` and `{}` are both ${}. Remove or rename one.", other.key,
                                     key, variable));
    }
    return key;
  }

  // Without a `type`, the first that fits all choices.
  [[nodiscard]] Type read_type(const std::string& path, const std::vector<std::string>& choices) const {
    if (file_.has(path)) {
      const std::string word = lowercase(file_.text(path));
      const bool is_long = is_one_of(word, {"integer", "boolean", "string"});
      return choice<Type>(path, is_long ? word.substr(0, word == "boolean" ? 4 : 3) : word);
    }
    for (const Type type : {Type::kInt, Type::kFloat, Type::kBool}) {
      const auto fits = [&](const std::string& item) {
        // "007" and "on" have to reach the script as they are.
        const std::string text = lowercase(file_.text(item));
        const bool is_padded = text.size() > 1 && text[0] == '0' && is_digit(text[1]);
        return parse_value(text, type) &&
               (type == Type::kBool ? is_one_of(text, {"true", "false"}) : !is_padded);
      };
      if (std::ranges::all_of(choices, fits)) return type;
    }
    return Type::kStr;
  }

  void read_parameter(const std::string& path) {
    expect(path, {"key", "type", "description", "choices"});
    Parameter parameter{read_key(path + ".key"), file_.text_or(path + ".description", "")};
    const std::vector<std::string> choices = file_.items(path + ".choices");
    if (choices.empty())
      file_.fail(path,
                 fmt::format("`{}` has no choices. List some, as in `choices: [1, 2, 4]`.", parameter.key));
    const Type type = read_type(path + ".type", choices);
    for (const std::string& item : choices) {
      const std::optional<Value> value = parse_value(file_.text(item), type);
      if (!value) {
        file_.fail(item,
                   fmt::format("the choice `{}` of `{}` is not of type {}. Correct it or the type; a list "
                               "is written as [1, 2, 4].",
                               file_.text(item), parameter.key, name_of(type)));
      }
      if (std::ranges::count(parameter.choices, *value) == 0) parameter.choices.push_back(*value);
    }
    tuning_.space.parameters.push_back(std::move(parameter));
    types_.push_back(type);
  }

  void read_space() {
    Space& space = tuning_.space;
    for (const std::string& item : file_.items("config_space")) read_parameter(item);
    if (space.parameters.empty())
      file_.fail("config_space", "there is nothing to search. List a key and its choices in `config_space`.");
    for (const std::string& item : file_.items("constraints")) {
      const std::string text = file_.text(item);
      try {
        space.constraints.push_back(parse_constraint(text, space.parameters));
      } catch (const Error& error) {
        file_.fail(item, error.what());
      }
    }
    if (!may_be_satisfied(space))
      file_.fail("constraints", "no configuration meets all the constraints. Loosen one, or add choices.");
  }

  void read_term(const std::string& path) {
    Objective& objective = tuning_.objective;
    const bool is_bare = file_.is_scalar(path);
    if (!is_bare) expect(path, {"name", "weight", "w", "G0", "T0"});
    Term term{file_.text(is_bare ? path : path + ".name")};
    const auto names = project(objective_metrics(), [](auto& info) { return std::string_view(info.name); });
    if (std::ranges::count(names, term.metric) == 0) {
      file_.fail(path,
                 fmt::format("there is no metric `{}`.{} Choose tokens_per_second, gpu_step_score, or one "
                             "that `lockstep metrics` lists.",
                             term.metric, suggestion(term.metric, names)));
    }
    if (file_.has(path + ".weight")) term.weight = file_.number(path + ".weight");
    if (file_.has(path + ".w")) objective.baseline.weight = file_.number(path + ".w");
    if (file_.has(path + ".G0")) objective.baseline.devices = positive(path + ".G0");
    if (file_.has(path + ".T0")) objective.baseline.step_seconds = positive(path + ".T0");
    objective.terms.push_back(std::move(term));
  }

  void read_objective() {
    Objective& objective = tuning_.objective;
    expect("optimization_goal", {"direction", "metrics"});
    const std::string direction = lowercase(file_.text_or("optimization_goal.direction", "minimize"));
    if (!is_one_of(direction, {"minimize", "minimise", "min", "maximize", "maximise", "max"}))
      file_.fail("optimization_goal.direction",
                 fmt::format("`{}` is no direction. Write minimize or maximize.", direction));
    objective.better = direction.starts_with("min") ? Better::kLower : Better::kHigher;
    for (const std::string& item : file_.items("optimization_goal.metrics")) read_term(item);
    if (std::ranges::all_of(objective.terms, [](const Term& term) { return term.weight == 0; })) {
      file_.fail("optimization_goal.metrics",
                 "there is nothing to optimize. Give `optimization_goal` a list of `metrics`, such as "
                 "[{name: avg_step_time, weight: 1}].");
    }
    if (file_.has("min_ranks")) objective.min_ranks = file_.integer("min_ranks", 1, INT32_MAX);
  }

  void read_first() {
    const std::vector<Parameter>& parameters = tuning_.space.parameters;
    for (const std::string& key : file_.keys("first")) {
      if (std::ranges::count(parameters, key, &Parameter::key) == 0)
        file_.fail("first." + key, fmt::format("`{}` is not in config_space. Remove it from `first`.", key));
    }
    Config config;
    for (const Parameter& parameter : parameters) {
      const std::string path = "first." + parameter.key;
      const std::optional<Value> value = parse_value(file_.text(path), types_[config.size()]);
      const auto place =
          std::ranges::find_if(parameter.choices, [&](const Value& one) { return one == value; });
      if (place == parameter.choices.end())
        file_.fail(path, fmt::format("`{}` is not a choice of `{}`. Take one that is.", file_.text(path),
                                     parameter.key));
      config.push_back(static_cast<uint32_t>(place - parameter.choices.begin()));
    }
    if (const std::optional<std::string> objection = tuning_.space.objection_to(config))
      file_.fail("first", fmt::format("`first` breaks the constraint `{}`. Change one of them.", *objection));
    tuning_.first = std::move(config);
  }

  void read_limits() {
    expect("budget", {"trials", "time", "gpu_hours"});
    Budget& budget = tuning_.budget;
    if (file_.has("budget.trials")) budget.trials = file_.integer("budget.trials", 1, kMaxTrials);
    if (file_.has("budget.time")) budget.time = duration("budget.time");
    if (file_.has("budget.gpu_hours")) budget.gpu_hours = positive("budget.gpu_hours");
    if (file_.has("patience")) tuning_.patience = file_.integer("patience", 1, kMaxTrials);
    if (file_.has("repeats")) tuning_.repeats = file_.integer("repeats", 1, kMaxRepeats);
    if (file_.has("parallel")) tuning_.parallel = file_.integer("parallel", 1, kMaxParallel);
    if (file_.has("time_limit")) tuning_.time_limit = duration("time_limit");
  }

  void read_means() {
    tuning_.agent = file_.text_or("agent", "");
    const std::string policy = file_.text_or("policy", tuning_.agent.empty() ? "model" : "agent");
    if ((policy == "agent") == tuning_.agent.empty())
      file_.fail("policy", "give either a `policy`, or `agent: COMMAND`, which takes its place.");
    if (policy != "agent") tuning_.policy = choice<PolicyKind>("policy", policy);
    if (file_.has("seed")) tuning_.seed = file_.integer("seed", 0, INT64_MAX);
    tuning_.launcher = choice<LauncherKind>("launcher", file_.text_or("launcher", "local"));
    for (const std::string& item : file_.items("sbatch_options"))
      tuning_.sbatch_options.push_back(file_.text(item));

    std::string folder = file_.text_or("publish_dir", "");
    const char* home = std::getenv("HOME");
    if (folder.starts_with("~/") && home != nullptr) folder.replace(0, 1, home);
    if (!folder.empty()) tuning_.publish_dir = tuning_.folder / folder;
  }

  SettingsFile file_;
  const Warn& warn_;
  Tuning tuning_;
  std::vector<Type> types_;  // of the parameters
};

}  // namespace

Tuning read_tuning(const fs::path& path, const Warn& warn) { return Reader(path, warn).read(); }

std::optional<Nanos> parse_duration(std::string_view text) {
  constexpr double kLongest = 1e9;
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"min", 60}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  double total = 0;
  if (const std::vector<std::string_view> parts = split(text, ":"); parts.size() == 3) {
    for (const std::string_view part : parts)
      total = (60 * total) + (is_digit(part.front()) ? parse_real(part).value_or(NAN) : NAN);
  } else {
    const auto* unit =
        std::ranges::find_if(kUnits, [&](const auto& one) { return text.ends_with(one.first); });
    const bool has_unit = unit != std::end(kUnits);
    if (has_unit) text.remove_suffix(unit->first.size());
    total = parse_real(trim(text)).value_or(NAN) * (has_unit ? unit->second : 1);
  }
  if (total > 0 && total < kLongest) return round_nanos(total * 1e9);
  return std::nullopt;
}

}  // namespace lockstep::search
