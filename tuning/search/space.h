#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// The settings that a search may choose among.
namespace lockstep::search {

using Value = std::variant<bool, int64_t, double, std::string>;

struct Parameter {
  std::string key;
  std::string description;
  std::vector<Value> choices;  // distinct, of one type, and in the order of the file
};

// For each parameter, the place of its value among the choices.
using Config = std::vector<uint32_t>;

struct Constraint {
  std::string text;
  std::function<bool(const Config&)> holds;
  std::vector<size_t> reads;  // the places of the parameters that it names; if empty, it may read any
};

// Takes arithmetic, comparisons and logic over the parameters' keys, such as `tp * dp * pp == 16`. It is only
// ever evaluated, never run. Throws Error, with the column and the remedy.
Constraint parse_constraint(std::string text, const std::vector<Parameter>& parameters);

struct Space {
  std::vector<Parameter> parameters;
  std::vector<Constraint> constraints;

  // The text of the first constraint that it breaks.
  [[nodiscard]] std::optional<std::string> objection_to(const Config& config) const;
};

// {"tp": 2, "compile_mode": "eager"}
nlohmann::ordered_json json_of(const Config& config, const Space& space);
// Throws Error unless it gives each key, and no other, one of its choices. Does not look at the constraints.
Config config_from(const nlohmann::ordered_json& json, const Space& space);

struct Setting {
  std::string key;
  std::string text;  // of its value
};
// In the order of the parameters.
std::vector<Setting> settings_of(const Config& config, const Space& space);

// [1, 2, 4]
nlohmann::ordered_json choices_of(const Parameter& parameter);

// As a run script gets it: booleans are True and False.
std::string text_of(const Value& value);
// Nothing for text. Booleans are 0 and 1.
std::optional<double> number_of(const Value& value);
// The variable in which a run script gets a key.
std::string variable_of(std::string_view key);

}  // namespace lockstep::search
