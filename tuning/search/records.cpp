#include "tuning/search/records.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <set>

#include "anonymize/sha256.h"
#include "core/error.h"
#include "core/json_text.h"
#include "core/text.h"
#include "stages/parse/limits.h"
#include "storage/whole_file.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

void add_files(const fs::path& folder, const std::string& prefix, std::set<fs::path>& visited,
               std::map<std::string, fs::path>& files) {
  std::error_code ignored;
  if (!visited.insert(fs::canonical(folder, ignored)).second) return;
  const std::set<fs::directory_entry> entries(fs::directory_iterator(folder, ignored), {});
  for (const fs::directory_entry& entry : entries) {
    const std::string name = prefix + entry.path().filename().string();
    if (entry.is_directory(ignored)) add_files(entry, name + '/', visited, files);
    if (entry.is_regular_file(ignored)) files[name] = entry;
  }
}

}  // namespace

Json parse_record(std::string_view text, std::string_view where) {
  parse::check_nesting(text);
  Json record = Json::parse(text, nullptr, false);
  if (!record.is_object()) throw Error(fmt::format("{} is missing, or is not a JSON object", where));
  return record;
}

Json read_record(const fs::path& path) {
  return parse_record(storage::read_file_if_any(path), path.string());
}

Json sealed(Json record) {
  record.erase("hash");
  const std::string hash = anonymize::sha256_of_text(json_line(record));
  record["hash"] = hash;
  return record;
}

bool is_sealed(const Json& record) { return json_line(sealed(record)) == json_line(record); }

std::map<std::string, fs::path> files_below(const fs::path& folder) {
  std::set<fs::path> visited;
  std::map<std::string, fs::path> files;
  add_files(folder, "", visited, files);
  return files;
}

Json digests_below(const fs::path& folder) {
  std::map<std::string, std::string> digests;
  for (const auto& [name, file] : files_below(folder)) {
    std::string& digest = digests[valid_utf8(name)];
    try {
      digest += anonymize::sha256_of_file(file);
    } catch (const std::system_error&) {
      digest += "unreadable";
    }
  }
  return digests;
}

}  // namespace lockstep::search
