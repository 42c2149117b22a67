#include "dashboards/notices.h"

#include <fmt/core.h>

#include <map>

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/json_text.h"
#include "core/text.h"
#include "dashboards/json.h"
#include "dashboards/site.h"

namespace lockstep::dashboards {
namespace {

// An archived run becomes NAME~1 when a new job takes its folder.
std::string_view first_name(const RunResult& run) {
  const std::string_view name = run.name;
  const size_t tilde = name.rfind('~');
  const bool is_renamed =
      run.archived && tilde != std::string_view::npos && parse_integer(name.substr(tilde + 1));
  return is_renamed ? name.substr(0, tilde) : name;
}

// What tells a finding from the same fault in another job.
uint64_t occasion_of(const RunResult& run, const Finding& finding) {
  // To the minute, since a trace that arrives late can move a run's start a little.
  uint64_t hash =
      hash_combine(hash_text(run.job_id), run.captured_at / 1min, hash_text(name_of(finding.kind)),
                   hash_text(name_of(finding.cause)), hash_text(finding.ranks.to_string()));
  if (is_calendar_time(run.captured_at)) return hash;
  for (const std::string& host : finding.hosts) hash = hash_combine(hash, hash_text(host));
  return hash_combine(
      hash, hash_text(Json::parse(finding.evidence).value(Json::json_pointer("/origins/0/call"), "")));
}

}  // namespace

std::vector<Notice> notices_of(const RunResult& run) {
  std::map<uint64_t, int> alike;
  return project(run.findings, [&](const Finding& finding) {
    const uint64_t occasion = occasion_of(run, finding);
    const int number = alike[occasion]++;
    const auto id_in = [&](uint64_t place) {
      return fmt::format("{:016x}", hash_combine(place, occasion, number));
    };
    const std::string id = id_in(hash_text(first_name(run)));
    Json notice{{"id", id},
                {"run", run.name},
                {"captured_at", capture_time_of(run)},
                {"verdict", name_of(run.verdict)},
                {"page", page_of_run(run.name)}};
    notice.update(finding_of(run, finding));
    return Notice{id, id_in(run.location), json_line(notice)};
  });
}

}  // namespace lockstep::dashboards
