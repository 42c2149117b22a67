#include "stages/diagnose/onset.h"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

namespace lockstep::diagnose {

std::string note_onset(const RankProfile& rank, const StepRow& step, const Survey& survey,
                       nlohmann::ordered_json& evidence) {
  const int32_t capture = rank.facts_of(step).capture.value + 1;
  const int32_t captures = rank.facts.back().capture.value + 1;
  const std::tm time = fmt::gmtime(static_cast<std::time_t>((survey.captured_at + step.start) / 1s));
  evidence["began"] = {{"step", step.step.number},
                       {"capture", capture},
                       {"seconds_into_run", seconds(step.start)},
                       {"time", fmt::format("{:%FT%TZ}", time)}};
  const std::string since = survey.steps_are_marked ? fmt::format("step {}", step.step.number)
                                                    : format_duration(step.start) + " into the run";
  if (captures == 1) return ", since " + since;
  return fmt::format(", since {} (capture {} of {}, {:%F %T} UTC)", since, capture, captures, time);
}

}  // namespace lockstep::diagnose
