#include "tuning/search/history.h"

#include <fmt/core.h>

#include <fstream>

#include "anonymize/sha256.h"
#include "core/error.h"
#include "core/file.h"
#include "core/json_text.h"

namespace lockstep::search {

namespace fs = std::filesystem;

History::History(const fs::path& out, const Json& terms)
    : path_(out / kHistoryFile), origin_(anonymize::sha256_of_text(json_line(terms))) {
  std::ifstream file(path_, std::ios::binary);
  int number = 0;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    whole_bytes_ += line.size() + 1;
    const std::string where = fmt::format("{}, line {}", kHistoryFile, ++number);
    try {
      Json record = parse_record(line, where);
      if (!is_sealed(record) || json_line(record) != line) {
        faults_.push_back(where + " has been changed");
      } else if (record.at("previous") != head()) {
        faults_.push_back(where + (number == 1 ? " is not the first of a search with these terms"
                                               : " does not follow from the line before it"));
      }
      if (has(record.at("trial"))) faults_.push_back(where + " repeats a trial");
      if (record.at("hash").is_string()) records_.push_back(std::move(record));
    } catch (const std::exception&) {
      faults_.push_back(where + " is not a trial's record");
    }
  }
}

std::string History::head() const {
  return records_.empty() ? origin_ : records_.back().at("hash").get<std::string>();
}

bool History::has(int64_t trial) const {
  return std::ranges::any_of(records_, [trial](const Json& record) { return record.at("trial") == trial; });
}

bool History::is_torn() const { return std::cmp_greater(FileStamp::of(path_).bytes, whole_bytes_); }

void History::mend() const {
  if (!fs::exists(path_)) write_file(path_, "");
  if (is_torn()) fs::resize_file(path_, whole_bytes_);
}

const Json& History::append(Json record) {
  record["previous"] = head();
  record = sealed(std::move(record));
  const std::string line = json_line(record) + '\n';
  if (!(std::ofstream(path_, std::ios::binary | std::ios::app) << line << std::flush))
    throw Error(
        fmt::format("cannot write to {}. Make room, and run the same command again.", path_.string()));
  File::open(path_).sync();
  whole_bytes_ += line.size();
  return records_.emplace_back(std::move(record));
}

}  // namespace lockstep::search
