#include "live/alerts/journal.h"

#include <fmt/core.h>

#include <fstream>
#include <set>

#include "live/alerts/lines.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;

bool append(const fs::path& path, const std::string& text) {
  std::error_code missing;
  const uintmax_t size_before = fs::file_size(path, missing);
  std::ofstream file(path, std::ios::app);
  file << text;
  file.close();
  if (file) return true;
  fs::resize_file(path, missing ? 0 : size_before, missing);
  return false;
}

bool end_at_a_line(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  uintmax_t whole_bytes = 0;
  while (std::getline(file, line) && !file.eof()) whole_bytes += line.size() + 1;
  if (line.empty()) return true;
  if (id_in(line)) return append(path, "\n");
  std::error_code error;
  fs::resize_file(path, whole_bytes, error);
  return !error;
}

}  // namespace

Journal::Journal(const fs::path& folder)
    : alerts_(folder / "alerts.jsonl"), withdrawals_(folder / "withdrawn.jsonl") {
  std::error_code shows_below;
  fs::create_directories(folder, shows_below);
  for (const fs::path& path : {alerts_, withdrawals_}) {
    if (!append(path, "") || !end_at_a_line(path))
      throw Error(
          fmt::format("cannot write {}. Check its permissions, or choose another --out.", path.string()));
  }
}

std::vector<Alert> Journal::standing() const {
  std::set<std::string> settled;
  std::string line;
  for (std::ifstream file(withdrawals_); std::getline(file, line);) {
    if (std::optional<std::string> id = id_in(line)) settled.insert(std::move(*id));
  }
  std::vector<Alert> alerts;
  for (std::ifstream file(alerts_); std::getline(file, line);) {
    std::optional<Alert> alert = alert_in(line);
    if (alert && settled.insert(alert->id).second) alerts.push_back(std::move(*alert));
  }
  return alerts;
}

bool Journal::add_alert(const std::string& line) const { return append(alerts_, line + '\n'); }
bool Journal::add_withdrawal(const std::string& line) const { return append(withdrawals_, line + '\n'); }

}  // namespace lockstep::live
