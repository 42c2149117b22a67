#include "pipeline/model_file.h"

#include <fmt/core.h>

#include "core/error.h"
#include "core/hash.h"
#include "core/replace_file.h"
#include "core/text.h"
#include "pipeline/parse_file.h"
#include "stages/parse/byte_source.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using diagnose::CauseModel;

constexpr size_t kMaxModelBytes = size_t{64} << 20;

bool is_model_or_empty(const fs::path& path) {
  try {
    const std::string text = parse::read_text(path, kMaxModelBytes);
    return text.empty() || contains(text, CauseModel::kMark);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ModelFile read_model(const fs::path& path) {
  return {parse_file(path, kMaxModelBytes, CauseModel::parse), digest_file(path)};
}

fs::path kept_model_path(const fs::path& folder, const std::string& digest) {
  return storage::OutputFolder::cache_directory(folder) / "models" / (digest + ".json");
}

void check_room_for_model(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || (fs::is_regular_file(path, ignored) && is_model_or_empty(path))) return;
  throw UsageError(
      fmt::format("--out {} exists and is no cause model. Give a new file's name.", path.string()));
}

void write_model(const fs::path& path, const CauseModel& model) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  replace_file(path, model.json());
}

}  // namespace lockstep::pipeline
