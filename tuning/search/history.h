#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <vector>

#include "tuning/search/records.h"

// A search's history.jsonl, and its search.json.
//
// Each line holds the hash of the one before it, and the first that of the search's terms: its objective,
// keys, script and card. search.json holds those terms, and the hash of the last line, without which a
// history could lose its end unnoticed.
namespace lockstep::search {

constexpr std::string_view kHistoryFile = "history.jsonl";
constexpr std::string_view kStateFile = "search.json";
constexpr std::string_view kBestFile = "best.json";
constexpr std::string_view kPageFile = "search.html";
constexpr std::string_view kStoppedBySignal = "a signal";

class History {
 public:
  // Reads the whole lines, as far as they can be parsed.
  History(const std::filesystem::path& out, const Json& terms);

  [[nodiscard]] const std::vector<Json>& records() const { return records_; }
  [[nodiscard]] std::string head() const;
  [[nodiscard]] bool has(int64_t trial) const;

  // Where the chain is broken.
  [[nodiscard]] const std::vector<std::string>& faults() const { return faults_; }
  // The file ends in part of a line.
  [[nodiscard]] bool is_torn() const;

  // Makes the file, or cuts a torn line off it.
  void mend() const;
  // Returns once the line is on disk.
  const Json& append(Json record);

 private:
  std::filesystem::path path_;
  std::string origin_;
  std::vector<Json> records_;
  std::vector<std::string> faults_;
  size_t whole_bytes_ = 0;
};

}  // namespace lockstep::search
