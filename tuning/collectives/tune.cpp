#include "tuning/collectives/tune.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/file.h"
#include "core/formats.h"
#include "core/installation.h"
#include "core/replace_file.h"
#include "core/shell.h"
#include "live/warn.h"
#include "live/watch/environment.h"
#include "live/watch/supervisor.h"
#include "storage/whole_file.h"
#include "tuning/collectives/rules.h"

namespace lockstep::tuning::collectives {
namespace {

namespace fs = std::filesystem;
using live::Environment;

constexpr const char* kFindingsFile = "tuning.json";
constexpr const char* kRulesFile = "openmpi-rules.conf";
constexpr const char* kReportsFolder = "classes";
constexpr const char* kTableVariable = "LOCKSTEP_TUNE_TABLE";
constexpr const char* kDynamicRules = "OMPI_MCA_coll_tuned_use_dynamic_rules";

// If only the ranks on this host were tuned, they would wait for the others for ever.
void check_command(const std::vector<std::string>& words) {
  const auto launcher = std::ranges::find_if(words, [](const std::string& word) {
    return starts_with_any(fs::path(word).filename().native(), {"mpirun", "mpiexec", "orterun"});
  });
  for (const std::string& word : std::span(launcher, words.end())) {
    if (word.starts_with("LD_PRELOAD="))
      throw UsageError(word + " would keep the tuner from those ranks. Set it in the environment instead.");
    if (!is_one_of(word, {"mca_base_env_list", "mca_base_envar_file_prefix"})) continue;
    throw UsageError(fmt::format(
        "{0} would keep the tuner from ranks on other hosts. Set OMPI_MCA_{0} in the environment instead.",
        word));
  }
}

// mpirun gives other hosts only the variables that it is told to. It refuses a list of them beside -x, but
// takes a file of -x options.
void forward_through_mpirun(Environment& environment, const fs::path& folder) {
  std::vector<std::string> names{"LD_PRELOAD"};
  for (const char* name :
       {probes::tuner::kFolderVariable, probes::tuner::kCallsVariable, probes::tuner::kLostSecondsVariable,
        probes::tuner::kShareVariable, kTableVariable, "NCCL_TUNER_PLUGIN", "NCCL_PROFILER_PLUGIN"}) {
    if (!environment.get(name).empty()) names.emplace_back(name);
  }
  if (contains(library_folder().native(), " ")) names.emplace_back("LD_LIBRARY_PATH");

  const std::string list = "OMPI_MCA_mca_base_env_list";
  const fs::path file = folder / "mpirun.conf";
  if (environment.get(list).empty() && !contains_any(file.native(), {",", ":"})) {
    write_file(file, fmt::format("-x {}\n", fmt::join(names, "\n-x ")));
    environment.append("OMPI_MCA_mca_base_envar_file_prefix", file, ',');
    return;
  }
  const std::string delimiter = environment.get(list + "_delimiter") + ';';
  for (const std::string& name : names) environment.append(list, name, delimiter.front());
}

std::vector<std::string> tuned_environment(const TuneSettings& settings, const fs::path& reports) {
  const fs::path libraries = library_folder();
  live::check_search_path(libraries);
  Environment environment;
  environment.set(probes::tuner::kFolderVariable, reports);
  const auto set_if_given = [&](const char* name, const auto& value) {
    if (value) environment.set(name, fmt::to_string(*value));
  };
  set_if_given(probes::tuner::kCallsVariable, settings.calls);
  set_if_given(probes::tuner::kLostSecondsVariable, settings.lost_seconds);
  set_if_given(probes::tuner::kShareVariable, settings.share);
  if (!settings.table.empty()) environment.set(kTableVariable, absolute(settings.table));

  // A build against another MPI has none.
  if (exists(libraries / live::kMpiTuner)) environment.preload(libraries / live::kMpiTuner);
  if (environment.get(kDynamicRules).empty()) environment.set(kDynamicRules, "1");
  environment.offer_nccl_plugin("NCCL_TUNER_PLUGIN", "tuner", libraries);
  environment.offer_nccl_plugin("NCCL_PROFILER_PLUGIN", "profiler", libraries);
  forward_through_mpirun(environment, reports);
  return std::move(environment).entries();
}

void write_rules(const std::vector<Finding>& findings, const fs::path& path) {
  const Rules rules = make_rules(findings);
  if (rules.text.empty()) {
    fs::remove(path);
    return;
  }
  replace_file(path, rules.text);
  live::inform("to use these choices in later runs:");
  live::inform("  mpirun --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename " +
               quoted_if_needed(path.native()) + " ...");
  for (const std::string& caution : rules.cautions) live::warn("the rules are unsafe if " + caution + '.');
}

// The job's status matters more than a file that cannot be written.
void conclude(const fs::path& folder, int status) try {
  const std::vector<Finding> findings = read_findings(folder / kReportsFolder);
  if (findings.empty()) {
    live::warn(
        "nothing was tuned. The command has to repeat collectives of Open MPI or NCCL, and its leaders have "
        "to see the folder " +
        folder.string());
    // The job may well have been following them.
    if (contains(storage::read_file_if_any(folder / kFindingsFile), "\"operation\"")) {
      live::inform("the results there are still those of an earlier run.");
      return;
    }
  }
  replace_file(folder / kFindingsFile, to_json(findings, status));
  if (findings.empty()) return;
  for (const std::string& line : to_table(findings)) live::inform(line);
  write_rules(findings, folder / kRulesFile);
} catch (const std::exception& error) {
  live::warn(error.what());
}

void refuse_newer_findings(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return;
  const auto findings =
      nlohmann::json::parse(storage::read_file_if_any(file), nullptr, /*allow_exceptions=*/false);
  if (findings.contains("format")) formats::kTuning.refuse_newer(findings.at("format").dump(), file);
}

// What an earlier run has left there is not this one's.
void clear_reports(const fs::path& reports) {
  fs::create_directories(reports);
  for (const auto& entry : fs::directory_iterator(reports)) {
    if (entry.path().extension() == probes::tuner::kReportSuffix) fs::remove(entry.path());
  }
}

}  // namespace

int tune(const TuneSettings& settings) {
  check_command(settings.command);
  refuse_newer_findings(settings.table);
  refuse_newer_findings(settings.folder / kFindingsFile);
  live::Supervisor supervisor;
  const fs::path folder = absolute(settings.folder);
  clear_reports(folder / kReportsFolder);
  try {
    const int status =
        supervisor.run({settings.command, tuned_environment(settings, folder / kReportsFolder)});
    conclude(folder, status);
    return status;
  } catch (const live::CannotStart& error) {
    conclude(folder, error.status);
    throw;
  }
}

}  // namespace lockstep::tuning::collectives
