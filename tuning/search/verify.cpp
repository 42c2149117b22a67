#include "tuning/search/verify.h"

#include <fmt/format.h>

#include <set>

#include "core/algorithms.h"
#include "core/formats.h"
#include "core/json_text.h"
#include "core/text.h"
#include "core/threads.h"
#include "dashboards/site.h"
#include "pipeline/open_runs.h"
#include "pipeline/sharing/claims.h"
#include "pipeline/sharing/verify.h"
#include "storage/output_folder.h"
#include "storage/whole_file.h"
#include "tuning/search/standings.h"
#include "tuning/search/trial.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

class Auditor {
 public:
  Auditor(fs::path folder, std::vector<std::string>& faults)
      : folder_(std::move(folder)),
        faults_(faults),
        state_(read_record(folder_ / kStateFile)),
        objective_(objective_from(state_.at("terms").at("objective"))),
        history_(folder_, state_.at("terms")) {}

  // Returns what it has checked.
  std::string run(const std::string& head) {
    check_chain(head);
    for (const Json& record : history_.records())
      attempt(fmt::format("trial {}", json_line(record.at("trial"))), [&] { check_trial(record); });
    attempt(kTrialsFolder, [&] { check_folders(); });
    attempt(kBestFile, [&] { check_best(); });
    attempt(kPageFile, [&] { check_page(); });
    std::string results;
    attempt("the leaderboard", [&] { results = check_leaderboard(); });
    return fmt::format(
        "the chain and the files of {}, and the scores recomputed from their traces{}\n"
        "This cannot show that the traces came from the script, or that the whole history was not written "
        "anew. For the latter, hold the head against one that you were given.\nHead: {}",
        counted(std::ssize(history_.records()), "trial"), results.empty() ? "." : "; " + results,
        history_.head());
  }

 private:
  // An edit may leave anything in any field.
  void attempt(std::string_view what, const std::function<void()>& check) {
    try {
      check();
    } catch (const NewerFormat&) {
      throw;
    } catch (const std::exception& error) {
      fault("{} cannot be checked: {}", what, error.what());
    }
  }

  template <class... Arguments>
  void fault(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    faults_.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  void check_chain(const std::string& head) {
    if (!is_sealed(state_) || json_document(state_) != storage::read_file_if_any(folder_ / kStateFile))
      fault("{} has been changed", kStateFile);
    append(faults_, history_.faults());
    if (!fs::exists(folder_ / kHistoryFile)) fault("{} is gone", kHistoryFile);
    if (history_.is_torn()) fault("{} ends in part of a line; resuming the search mends that", kHistoryFile);
    if (state_.at("head") != history_.head() || state_.at("trials") != history_.records().size()) {
      fault("{} has {} and ends in {}, but {} says {} and {}", kHistoryFile,
            counted(std::ssize(history_.records()), "trial"), history_.head(), kStateFile,
            json_line(state_.at("trials")), json_line(state_.at("head")));
    }
    if (!head.empty() && lowercase(head) != history_.head())
      fault("the head is {}, not {}", history_.head(), head);
  }

  void compare(const Json& said, const Json& is, const std::string& path) {
    if (said.is_object() && is.is_object()) {
      Json all = said;
      all.update(is);
      for (const auto& [key, value] : all.items())
        compare(said.value(key, Json()), is.value(key, Json()), fmt::format("{} {}", path, key));
    } else if (said.is_array() && is.is_array() && said.size() == is.size()) {
      for (size_t i = 0; i < is.size(); ++i) compare(said[i], is[i], fmt::format("{} {}", path, i + 1));
    } else if (!pipeline::is_same_value(said, is)) {
      fault("{} is {:.100}, not {:.100}", path, json_line(is), json_line(said));
    }
  }

  void check_files(const Json& said, const Json& found, const fs::path& place) {
    for (const auto& [name, digest] : said.items()) {
      if (found.value(name, Json()) != digest)
        fault("{} {}", (place / name).string(), found.contains(name) ? "has been changed" : "is gone");
    }
    for (const auto& [name, digest] : found.items()) {
      if (!said.contains(name)) fault("{} has been added", (place / name).string());
    }
  }

  void check_trial(Json said) {
    const int64_t number = said.at("trial");
    Json found = Trial::open(folder_, number).record(objective_);
    check_files(said.at("files"), found.at("files"), Trial::folder_of(number));
    for (const Json& repeat : found.at("repeats")) {
      const fs::path copy = fs::path(repeat.at("folder").get<std::string>()).filename() / kScriptCopy;
      if (found.at("files").value(copy.string(), Json()) != state_.at("terms").at("script"))
        fault("trial {}: {} is not the search's script", number, copy.string());
    }
    // A later release may word or diagnose a run differently. Only the chain vouches for those.
    for (const char* key : {"files", "previous", "hash", "reason", "findings", "breakdown"}) {
      said.erase(key);
      found.erase(key);
    }
    compare(said, found, fmt::format("trial {}:", number));
  }

  void check_folders() {
    std::set<fs::path> known;
    for (const Json& record : history_.records())
      known.insert(folder_ / Trial::folder_of(record.at("trial")));
    for (const Json& number : state_.at("unfinished")) known.insert(folder_ / Trial::folder_of(number));
    std::error_code none;
    for (const fs::path& entry : fs::directory_iterator(folder_ / kTrialsFolder, none)) {
      if (!known.contains(entry))
        fault("{}/{} is not in the history", kTrialsFolder, entry.filename().string());
    }
  }

  void check_best() {
    const Json due = Standings(history_, objective_).best();
    if (due.is_null()) {
      if (fs::exists(folder_ / kBestFile)) fault("there is a {}, though no trial has succeeded", kBestFile);
    } else if (storage::read_file_if_any(folder_ / kBestFile) != json_document(due)) {
      fault("{} is not what the history gives: trial {}, with a score of {}", kBestFile,
            json_line(due.at("trial")), json_line(due.at("score")));
    }
  }

  void check_page() {
    const std::string page = storage::read_file_if_any(folder_ / kPageFile);
    Json shown = parse_record(dashboards::data_in_page(page), "its data");
    for (Json& trial : shown.at("trials")) trial.erase("pages");
    const Json due = Standings(history_, objective_).page(state_);
    for (const char* key : {"name", "objective", "unit", "keys", "better", "best", "trials"})
      compare(shown.at(key), due.at(key), fmt::format("{}: {}", kPageFile, key));
  }

  void check_row(const RunResult& run, const std::string& trial, const std::string& repeat) {
    const auto record = std::ranges::find(history_.records(), trial,
                                          [](const Json& one) { return json_line(one.at("trial")); });
    if (record == history_.records().end() || !record->at("score").is_number()) {
      fault("the leaderboard has {}, which is no success in the history", run.name);
      return;
    }
    const Json& metrics = record->at("repeats").at(parse_integer(repeat).value_or(0) - 1).at("metrics");
    for (const MetricValue& metric : run.metrics) {
      if (!metrics.contains(metric.name)) continue;
      compare(metric.value ? Json(*metric.value) : Json(), metrics.at(metric.name),
              fmt::format("the leaderboard's {}: {}", run.name, metric.name));
    }
  }

  std::string check_leaderboard() {
    // A search that was stopped may not have got to it.
    const Standings standings(history_, objective_);
    const std::vector<const Json*>& ranking = standings.ranking();
    const bool is_due = !ranking.empty() && state_.at("stopped_by").is_string() &&
                        state_.at("stopped_by") != kStoppedBySignal;
    if (!is_due && !fs::exists(folder_ / storage::OutputFolder::kResults)) return "";
    pipeline::Audit audit = pipeline::verify(folder_, usable_cores());
    append(faults_, std::move(audit.faults));
    const std::vector<RunResult> runs = pipeline::open_runs(folder_, 1);
    for (const Json* success : is_due ? ranking : std::vector<const Json*>()) {
      for (const Json& repeat : success->at("repeats")) {
        const std::string name = repeat.at("run");
        if (std::ranges::count(runs, name, &RunResult::name) == 0) fault("the leaderboard lacks {}", name);
      }
    }
    for (const RunResult& run : runs) {
      if (run.card.text("search.id") == state_.at("terms").at("id").get<std::string>())
        check_row(run, run.card.text("search.trial").value_or(""),
                  run.card.text("search.repeat").value_or(""));
    }
    return audit.checked;
  }

  fs::path folder_;
  std::vector<std::string>& faults_;
  Json state_;
  Objective objective_;
  History history_;
};

}  // namespace

bool is_search_folder(const fs::path& folder) {
  return !Trial::numbers_in(folder).empty() ||
         std::ranges::any_of(std::array{kStateFile, kHistoryFile, kBestFile, kPageFile},
                             [&](std::string_view name) {
                               std::error_code ignored;
                               return fs::exists(folder / name, ignored);
                             });
}

pipeline::Audit verify(const fs::path& folder, const std::string& head) {
  pipeline::Audit audit;
  try {
    formats::kSearch.refuse_newer(json_line(read_record(folder / kStateFile)["format"]), folder / kStateFile);
    audit.checked = Auditor(folder, audit.faults).run(head);
  } catch (const NewerFormat&) {
    throw;
  } catch (const std::exception& error) {
    audit.faults.push_back(fmt::format("{} cannot be read: {}", kStateFile, error.what()));
  }
  return audit;
}

}  // namespace lockstep::search
