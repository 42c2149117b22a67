#include "tuning/search/benchmark_run.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "anonymize/card_writer.h"
#include "core/card_values.h"
#include "core/hash.h"
#include "core/replace_file.h"
#include "core/text.h"
#include "core/workload.h"
#include "pipeline/folder_card.h"
#include "schedulers/stop.h"
#include "storage/whole_file.h"
#include "tuning/search/trial_card.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCardFile = "workload_card.yaml";
constexpr std::string_view kLaunchScript = "launch.sh";

// Follows links, and leaves out what is no file.
void copy_folder(const fs::path& from, const fs::path& to) {
  fs::create_directories(to);
  for (const auto& [name, file] : files_below(from)) {
    fs::create_directories((to / name).parent_path());
    fs::copy_file(file, to / name, fs::copy_options::overwrite_existing);
  }
}

// The script may have removed $TRACE_DIR, or made it a link to a folder that is not ours to write in.
void own_folder(const fs::path& folder) {
  const fs::path copy = folder.parent_path() / ".copy";
  if (fs::is_symlink(folder) && fs::is_directory(folder)) copy_folder(folder, copy);
  if (!fs::is_directory(fs::symlink_status(folder))) fs::remove(folder);
  if (fs::exists(copy)) fs::rename(copy, folder);
  fs::create_directories(folder);
}

// The next trial may write to whatever a link points to.
void replace_links(const fs::path& folder) {
  const fs::path copy = folder.parent_path() / ".linked";
  const fs::recursive_directory_iterator walk(folder, fs::directory_options::skip_permission_denied);
  for (const fs::directory_entry& entry : std::vector(begin(walk), end(walk))) {
    std::error_code ignored;
    if (entry.is_symlink() && entry.is_directory(ignored)) {
      own_folder(entry);
    } else if (entry.is_regular_file(ignored) && (entry.is_symlink() || entry.hard_link_count() > 1)) {
      fs::copy_file(entry, copy, fs::copy_options::overwrite_existing);
      fs::rename(copy, entry);
    }
  }
}

// The best of them, or an empty card.
Card take_script_cards(const fs::path& run, const fs::path& job) {
  const auto kept = [&](int number) { return job / fmt::format("script-card-{}.yaml", number); };
  for (int number = 1;; ++number) {
    if (fs::exists(kept(number))) continue;
    const std::optional<pipeline::FolderCard> card = pipeline::find_card(run);
    if (!card) return parse::read_card(kept(1)).card;
    replace_file(kept(number), storage::read_file_if_any(card->path));
    fs::remove(card->path);
  }
}

// One trace may be the whole job, or one rank's that names no world. Then it has calls, or a share of the
// model.
std::optional<double> traced_devices(const fs::path& folder, const Workload& expected) {
  try {
    const RunResult run = open_only_run(folder);
    const bool is_alone = run.coverage.calls + run.coverage.point_to_point_calls == 0 &&
                          expected.tp.value_or(1) * expected.pp.value_or(1) * expected.cp.value_or(1) == 1;
    if (run.world_size > 1 || is_alone) return std::max(1, run.world_size);
  } catch (const Error&) {
    schedulers::check_for_stop();  // measuring will give the reason
  }
  return std::nullopt;
}

std::string published_name(const Json& record, const Recipe& recipe, const Space& space) {
  constexpr size_t kLongest = 200;
  std::vector<Setting> settings = settings_of(config_from(record.at("config"), space), space);
  std::ranges::sort(settings, {}, &Setting::key);
  const std::string model =
      lowercase(CardValues(recipe.card).text(CardKey::kModelFamily)).substr(0, kLongest / 2);
  std::string name = fmt::format("{}-ccl-search-iter{:02}-", model.empty() ? "unknown" : model,
                                 record.at("trial").get<int64_t>());
  for (const auto& [key, value] : settings) name.append(key).append(value) += '_';
  name.resize(std::min(name.size() - 1, kLongest));
  std::ranges::replace_if(
      name, [](char c) { return !is_alphanumeric(c) && !contains("._-+=,", {&c, 1}); }, '-');
  if (name.starts_with('.')) name.front() = '_';
  return name;
}

// A run's card names its search and trial, so it tells our copy from another's.
void publish_run(const fs::path& run, const fs::path& destination, const std::string& name) {
  const std::string card = storage::read_file_if_any(run / kCardFile);
  for (int attempt = 1;; ++attempt) {
    const fs::path target = destination / (attempt == 1 ? name : fmt::format("{}-{}", name, attempt));
    if (fs::exists(fs::symlink_status(target))) {
      if (storage::read_file_if_any(target / kCardFile) == card) return;
      continue;
    }
    const fs::path draft = destination / fmt::format(".draft-{:016x}", hash_text(card));
    copy_folder(run, draft);
    std::error_code error;
    fs::rename(draft, target, error);
    if (!error) return;
    if (!fs::exists(target)) throw fs::filesystem_error("cannot publish", target, error);
    fs::remove_all(draft);  // another search was quicker
  }
}

}  // namespace

Variables RunOfTrial::variables() const {
  Variables variables = variables_of(config, space);
  variables["WORKLOAD_NAME"] = recipe.name;
  variables["LOCKSTEP_TRIAL"] = std::to_string(trial.number());
  variables["LOCKSTEP_REPEAT"] = std::to_string(trial.jobs().back().repeat);
  return variables;
}

double RunOfTrial::expected_devices() const {
  return describe_workload(trial_card(recipe.card, config, space)).devices.value_or(1);
}

double RunOfTrial::furnish(bool has_traces) const {
  const Job& job = trial.jobs().back();
  const fs::path folder = trial.run_folder(job.repeat);
  own_folder(folder);
  replace_links(folder);
  JobEvidence evidence{take_script_cards(folder, job.folder), stated_device_count(folder)};
  if (!evidence.devices && has_traces)
    evidence.devices =
        traced_devices(folder, describe_workload(trial_card(recipe.card, config, space, evidence)));

  Card card = trial_card(recipe.card, config, space, evidence);
  const std::string named_at(CardValues(card).path(CardKey::kRunScript));
  for (CardField& field : card.fields) {
    if (field.key == named_at) field.value = kLaunchScript;
  }
  card.fields.push_back({"search.id", search_id});
  card.fields.push_back({"search.trial", std::to_string(trial.number())});
  card.fields.push_back({"search.repeat", std::to_string(job.repeat)});
  for (const auto& [key, text] : settings_of(config, space))
    card.fields.push_back({"search.config." + key, text});
  replace_file(folder / kCardFile, anonymize::render_card(card));
  replace_file(folder / kScriptCopy, recipe.script_text);
  replace_file(folder / kLaunchScript, recipe.launch_script(variables(), kScriptCopy));
  fs::permissions(folder / kLaunchScript, fs::perms::owner_exec | fs::perms::group_exec,
                  fs::perm_options::add);
  return describe_workload(card).devices.value_or(1);
}

void publish_trial(const fs::path& out, const Json& record, const Recipe& recipe, const Space& space,
                   const fs::path& destination) {
  const std::string name = published_name(record, recipe, space);
  int repeat = 0;
  for (const Json& run : record.at("repeats")) {
    ++repeat;
    publish_run(out / run.at("folder").get<std::string>(), destination,
                repeat == 1 ? name : fmt::format("{}-r{}", name, repeat));
  }
}

}  // namespace lockstep::search
