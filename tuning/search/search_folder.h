#pragma once

#include "core/file.h"
#include "tuning/search/recipe.h"
#include "tuning/search/standings.h"
#include "tuning/search/trial.h"

namespace lockstep::search {

// A search's --out, which one search holds at a time. It is an ordinary output folder too.
class SearchFolder {
 public:
  // Starts a search there, or takes over the one that it holds. Throws UsageError if that one is of something
  // else, and Error if it is in use or has been edited.
  SearchFolder(const std::filesystem::path& path, const Tuning& tuning, const Recipe& recipe);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string id() const { return state_.at("terms").at("id"); }
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] Standings standings() const { return {history_, tuning_.objective}; }
  // Those that have a folder, and no line yet.
  [[nodiscard]] std::vector<int64_t> unfinished_trials() const;
  // By all the commands that have run this search.
  [[nodiscard]] Nanos time_spent() const;

  // Appends a trial to the history, and saves.
  const Json& record(Json trial);
  // Writes search.json, best.json and the page.
  void save(const std::string& stopped_by = "");
  // Processes the successful trials' runs.
  void update_leaderboard() const;

 private:
  std::filesystem::path path_;
  const Tuning& tuning_;
  File lock_;
  Json state_;
  History history_;
  Nanos spent_before_;
  std::chrono::steady_clock::time_point opened_at_ = std::chrono::steady_clock::now();
};

}  // namespace lockstep::search
