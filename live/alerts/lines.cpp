#include "live/alerts/lines.h"

#include <fmt/core.h>

#include "core/dates.h"
#include "core/json_text.h"
#include "dashboards/json.h"

namespace lockstep::live {
namespace {

using dashboards::Json;

// "2026-03-02T02:04:11.250Z"
std::string to_the_millisecond(Nanos instant) {
  std::string text = format_time(instant);
  return text.insert(text.size() - 1, fmt::format(".{:03}", instant % 1s / 1ms));
}

Json json_of(const Alert& alert) {
  RunResult run;
  run.job_id = alert.job_id;
  Finding finding = alert.finding;
  if (!Json::accept(finding.evidence)) finding.evidence = "{}";
  Json json{{"id", alert.id}, {"job", alert.job}, {"raised_at", to_the_millisecond(alert.raised)}};
  json.update(dashboards::finding_of(run, finding));
  return json;
}

template <SpelledEnum E>
E spelled_in(const Json& json, const char* key) {
  return from_name<E>(json.at(key).get<std::string>()).value();
}

RankSet ranks_in(const Json& list) {
  std::vector<TraceRank> ranks;
  for (const int64_t rank : list) {
    if (rank < 0 || rank >= kMaxRanks) throw std::out_of_range("not a rank");
    ranks.push_back(TraceRank::at(rank));
  }
  return RankSet(std::move(ranks));
}

}  // namespace

std::string line_of(const Alert& alert) { return json_line(json_of(alert)); }

std::string withdrawal_line(const Alert& alert, Withdrawal reason, Nanos time) {
  return json_line(Json{{"id", alert.id},
                        {"job", alert.job},
                        {"reason", name_of(reason)},
                        {"withdrawn_at", to_the_millisecond(time)}});
}

std::string firing_notice(const Alert& alert) {
  Json json = json_of(alert);
  json["state"] = "firing";
  return json_line(json);
}

std::string withdrawal_notice(const Alert& alert, Withdrawal reason, Nanos time) {
  Json json = json_of(alert);
  json.update(
      {{"state", "withdrawn"}, {"reason", name_of(reason)}, {"withdrawn_at", to_the_millisecond(time)}});
  return json_line(json);
}

std::optional<Alert> alert_in(std::string_view line) try {
  const Json json = Json::parse(line);
  return Alert{.id = json.at("id"),
               .job = json.at("job"),
               .job_id = json.at("job_id").is_null() ? "" : json.at("job_id").get<std::string>(),
               .raised = parse_time(json.at("raised_at").get<std::string>()).value(),
               .finding = {.kind = spelled_in<FindingKind>(json, "kind"),
                           .cause = spelled_in<Cause>(json, "cause"),
                           .layer = spelled_in<Layer>(json, "layer"),
                           .ranks = ranks_in(json.at("ranks")),
                           .hosts = json.at("hosts").get<std::vector<std::string>>(),
                           .confidence = json.at("confidence"),
                           .summary = json.at("summary"),
                           .next_step = json.at("next_step"),
                           .evidence = json.at("evidence").dump()}};
} catch (const std::exception&) {
  return std::nullopt;
}

std::optional<std::string> id_in(std::string_view line) try {
  return Json::parse(line).at("id").get<std::string>();
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace lockstep::live
