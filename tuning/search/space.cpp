#include "tuning/search/space.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/error.h"

namespace lockstep::search {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Value& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

// Short, since it may come from anywhere.
std::string shown(const Json& json) {
  constexpr size_t kLongest = 200;
  if (json.is_structured()) return fmt::format("an {}", json.type_name());
  const std::string text = json.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

uint32_t place_of(const Json& json, const Parameter& parameter) {
  const auto found =
      std::ranges::find_if(parameter.choices, [&](const Value& choice) { return json_of(choice) == json; });
  if (found != parameter.choices.end()) return static_cast<uint32_t>(found - parameter.choices.begin());
  const auto choices = project(parameter.choices, [](const Value& choice) { return shown(json_of(choice)); });
  throw Error(fmt::format("`{}` cannot be {}. Give one of {}.", parameter.key, shown(json),
                          fmt::join(choices, ", ")));
}

}  // namespace

std::optional<std::string> Space::objection_to(const Config& config) const {
  for (const Constraint& constraint : constraints) {
    if (!constraint.holds(config)) return constraint.text;
  }
  return std::nullopt;
}

Json json_of(const Config& config, const Space& space) {
  Json json = Json::object();
  for (size_t i = 0; i < config.size(); ++i)
    json[space.parameters[i].key] = json_of(space.parameters[i].choices[config[i]]);
  return json;
}

Config config_from(const Json& json, const Space& space) {
  const std::vector<std::string> keys = project(space.parameters, &Parameter::key);
  const std::string remedy = fmt::format("Give a value for each of {}.", fmt::join(keys, ", "));
  if (!json.is_object())
    throw Error(fmt::format("a configuration is an object, not {}. {}", shown(json), remedy));
  for (const auto& item : json.items()) {
    if (std::ranges::find(keys, item.key()) == keys.end())
      throw Error(fmt::format("there is no key {}. {}", shown(item.key()), remedy));
  }
  return project(space.parameters, [&](const Parameter& parameter) {
    if (!json.contains(parameter.key)) throw Error(fmt::format("`{}` is missing. {}", parameter.key, remedy));
    return place_of(json.at(parameter.key), parameter);
  });
}

std::vector<Setting> settings_of(const Config& config, const Space& space) {
  std::vector<Setting> settings;
  settings.reserve(config.size());
  for (size_t i = 0; i < config.size(); ++i)
    settings.push_back({space.parameters[i].key, text_of(space.parameters[i].choices[config[i]])});
  return settings;
}

Json choices_of(const Parameter& parameter) {
  return project(parameter.choices, [](const Value& choice) { return json_of(choice); });
}

std::string text_of(const Value& value) {
  if (const bool* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const std::string* text = std::get_if<std::string>(&value)) return *text;
  return json_of(value).dump();
}

std::optional<double> number_of(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

std::string variable_of(std::string_view key) {
  std::string variable(key);
  for (char& c : variable) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return variable;
}

}  // namespace lockstep::search
