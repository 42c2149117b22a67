#include "tuning/search/records.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <map>
#include <set>

#include "anonymize/sha256.h"
#include "core/error.h"
#include "core/text.h"
#include "stages/parse/limits.h"
#include "storage/whole_file.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

void add_digests(const fs::path& folder, const std::string& prefix, std::set<fs::path>& visited,
                 std::map<std::string, std::string>& digests) {
  if (!visited.insert(fs::canonical(folder)).second) return;
  const std::set<fs::directory_entry> entries{fs::directory_iterator(folder), fs::directory_iterator()};
  for (const fs::directory_entry& entry : entries) {
    const std::string name = prefix + valid_utf8(entry.path().filename().string());
    try {
      if (entry.is_directory()) add_digests(entry, name + '/', visited, digests);
      if (entry.is_regular_file()) digests[name] = anonymize::sha256_of_file(entry);
    } catch (const std::system_error&) {
      digests[name] = "unreadable";
    }
  }
}

}  // namespace

void replace_file(const fs::path& path, std::string_view bytes) {
  const fs::path draft = path.parent_path() / ".draft";
  fs::remove(draft);
  write_file(draft, bytes);
  fs::rename(draft, path);
}

std::string line_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string document_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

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
  const std::string hash = anonymize::sha256_of_text(line_of(record));
  record["hash"] = hash;
  return record;
}

bool is_sealed(const Json& record) { return line_of(sealed(record)) == line_of(record); }

Json digests_below(const fs::path& folder) {
  std::set<fs::path> visited;
  std::map<std::string, std::string> digests;
  add_digests(folder, "", visited, digests);
  return digests;
}

}  // namespace lockstep::search
