#include "pipeline/publish.h"

#include <fmt/core.h>

#include <set>

#include "core/algorithms.h"
#include "dashboards/prometheus.h"
#include "dashboards/report.h"
#include "dashboards/site.h"
#include "dashboards/work_report.h"
#include "pipeline/outlets/repairs.h"
#include "stages/metrics/registry.h"
#include "storage/results_file.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;
using storage::read_file_if_any;

// Published files never change, so one set of outputs can share them with the next.
void carry_over(const fs::path& from, const fs::path& to) {
  std::error_code has_no_links;
  fs::create_hard_link(from, to, has_no_links);
  if (has_no_links && fs::copy_file(from, to)) File::open(to).sync();
}

// The text of each of the folder's metrics, and of any older version that a run still has a value of.
void write_sql(const fs::path& directory, const fs::path& earlier, const Edition& edition) {
  std::set<std::string> in_use;
  for (const RunResult& run : edition.results.runs) {
    for (const MetricValue& value : run.metrics) {
      if (!metrics::is_built_in(value.name)) in_use.insert(file_of_sql(value.name, value.version));
    }
  }
  fs::create_directory(directory);
  for (const UserMetric& metric : edition.user_metrics) {
    const std::string file = file_of_sql(metric.info.name, metric.info.version);
    if (fs::exists(earlier / file) || metric.sql.empty()) {
      in_use.insert(file);
    } else {
      write_file(directory / file, metric.sql);
    }
  }
  for (const std::string& file : in_use) {
    if (fs::exists(earlier / file)) carry_over(earlier / file, directory / file);
  }
  if (!fs::is_empty(directory)) File::open(directory).sync();
}

void write_changes(const fs::path& file, const fs::path& earlier, const Work& work) {
  if (work.changes.empty() && fs::exists(earlier)) {
    carry_over(earlier, file);
  } else {
    write_file(file, read_file_if_any(earlier) + dashboards::render_changes(work));
  }
}

// Most pages are the same every night, and a link costs no sync.
void write_site(const fs::path& directory, const fs::path& earlier, const dashboards::Showing& showing) {
  std::set<fs::path> directories;
  dashboards::render_site(showing, [&](const fs::path& name, std::string_view content) {
    const fs::path file = directory / name;
    if (directories.insert(file.parent_path()).second) fs::create_directories(file.parent_path());
    if (FileStamp::of(earlier / name).bytes == std::ssize(content) &&
        read_file_if_any(earlier / name) == content) {
      carry_over(earlier / name, file);
    } else {
      write_file(file, content);
    }
  });
  for (const fs::path& written : directories) File::open(written).sync();
}

storage::Catalog catalog_of(const Edition& edition) {
  storage::Catalog catalog;
  for (size_t i = 0; i < edition.entries.size(); ++i) {
    if (edition.entries[i].plan.empty()) continue;
    storage::RunEntry& entry = catalog.runs.emplace_back(edition.entries[i]);
    entry.name = edition.results.runs[i].name;
    entry.fingerprint = storage::RunEntry::fingerprint_of(edition.results.runs[i]);
  }
  return catalog;
}

}  // namespace

std::vector<MetricInfo> describe_metrics(std::span<const UserMetric> user_metrics) {
  std::vector<MetricInfo> infos = project(metrics::registry(), &metrics::Metric::info);
  append(infos, project(user_metrics, &UserMetric::info));
  return infos;
}

dashboards::Showing Edition::showing(Nanos now) const {
  return {results, regressions, repairs, project(entries, &storage::RunEntry::last_seen), now};
}

void publish(const OutputFolder& folder, const Edition& edition, const Work& work) {
  const fs::path earlier = OutputFolder::current_outputs(folder.path());
  const Results& results = edition.results;
  const bool has_changed = edition.has_changed || !fs::exists(earlier / OutputFolder::kCatalog);
  const storage::Catalog catalog = has_changed ? catalog_of(edition) : storage::Catalog();
  const auto write = [&](const fs::path& directory) {
    if (has_changed) {
      storage::write_catalog(directory / OutputFolder::kCatalog, catalog);
      storage::write_results(directory / OutputFolder::kResults, results);
    } else {
      for (const std::string_view file : {OutputFolder::kCatalog, OutputFolder::kResults})
        carry_over(earlier / file, directory / file);
    }
    write_sql(directory / OutputFolder::kMetrics, earlier / OutputFolder::kMetrics, edition);
    write_changes(directory / OutputFolder::kChanges, earlier / OutputFolder::kChanges, work);
    write_file(directory / OutputFolder::kReport,
               dashboards::render_report(results, work, edition.regressions));
    if (!edition.repairs.empty())
      write_file(directory / OutputFolder::kRepairs, render_repairs(edition.repairs));

    const dashboards::Showing showing = edition.showing(work.finished_at);
    const auto health = dashboards::Health::read(read_file_if_any(earlier / OutputFolder::kPrometheus));
    write_file(directory / OutputFolder::kPrometheus,
               dashboards::render_prometheus(showing, edition.window, health.after(work)));
    write_site(directory / OutputFolder::kSite, earlier / OutputFolder::kSite, showing);
    if (edition.inspect) edition.inspect(directory);
  };
  try {
    folder.publish(write);
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot write to {}: {}. Make room there, or choose another --out.",
                            folder.path().string(), error.code().message()));
  }
  if (has_changed) storage::prune_calls(OutputFolder::calls_directory(folder.path()), catalog);
}

}  // namespace lockstep::pipeline
