#include "probes/nccl/table.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <stdexcept>

namespace lockstep::probes::nccl {
namespace {

using nlohmann::json;

json read_json(const std::string& path) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "re"), close);
  if (!file) throw std::runtime_error("it cannot be opened");
  return json::parse(file.get());
}

bool is_about(const json& entry, const tuner::CallClass& calls) {
  return entry.at("library") == calls.library && entry.at("operation") == calls.operation &&
         entry.at("min_bytes") == tuner::fewest_bytes_in(calls.size_class) &&
         entry.at("ranks") == calls.ranks && entry.at("hosts") == calls.hosts;
}

// Tables and spaces from before version 6 lack the chunk size, which is then left to NCCL.
tuner::Setting setting_of(const json& choice, const tuner::Space& space) {
  tuner::Setting setting{.is_default = false};
  for (size_t place = 0; place < space.knobs.size(); ++place) {
    const tuner::Knob& knob = space.knobs[place];
    if (knob.name == "chunk_bytes" && !choice.contains(knob.name)) continue;
    const json& value = choice.at(knob.name);
    const auto known =
        std::ranges::find(knob.values, value.is_string() ? value.get<std::string>() : value.dump());
    if (known == knob.values.end()) throw std::runtime_error(knob.name + " cannot be " + value.dump());
    setting.places[place] = static_cast<uint8_t>(known - knob.values.begin());
  }
  return setting;
}

}  // namespace

tuner::Setting setting_in_table(const std::string& path, const tuner::CallClass& calls,
                                const tuner::Space& space) try {
  const json table = read_json(path);
  if (table.value("format", 0) > tuner::kNewestTable) throw std::runtime_error("a newer Lockstep wrote it");
  for (const json& entry : table.at("classes")) {
    if (!is_about(entry, calls) || !entry.at("choice").is_object()) continue;
    if (const tuner::Setting setting = setting_of(entry.at("choice"), space); space.is_available(setting))
      return setting;
  }
  return {};
} catch (const std::exception& error) {
  throw std::runtime_error(path + ": " + error.what() +
                           "; set LOCKSTEP_TUNE_TABLE to a tuning.json that `lockstep tune` wrote");
}

}  // namespace lockstep::probes::nccl
