#include "pipeline/folder_card.h"

#include <algorithm>
#include <vector>

#include "core/text.h"
#include "pipeline/file_names.h"

namespace lockstep::pipeline {

std::optional<FolderCard> find_card(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::vector<std::pair<bool, fs::path>> candidates;  // those named like a card sort first
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    const std::string stem = lowercase(path.stem().string());
    if (!is_yaml(path) || stem.starts_with('.')) continue;
    const bool named_like_card = path.stem() == folder.filename() ||
                                 std::ranges::count(split(stem, "-_. "), "card") > 0 || stem == "workload";
    candidates.emplace_back(!named_like_card, path);
  }
  std::ranges::sort(candidates);

  for (const auto& [has_other_name, path] : candidates) {
    parse::CardReading reading = parse::read_card(path);
    if (reading.looks_like_card || (!has_other_name && !reading.error.empty()))
      return FolderCard{path, std::move(reading)};
  }
  return std::nullopt;
}

}  // namespace lockstep::pipeline
