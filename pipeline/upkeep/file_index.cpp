#include "pipeline/upkeep/file_index.h"

#include <fmt/core.h>

#include "core/hash.h"
#include "core/messages.h"
#include "storage/output_folder.h"
#include "storage/shard_draft.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;

constexpr std::string_view kPurpose = "index";

std::string heading_of(std::string_view body) {
  return fmt::format(
      "{:016x}", hash_combine(hash_text(body), kIngestedVersion, storage::kShardVersion, sizeof(Ingested)));
}

uint64_t key_of(const InputFile& file, const std::string& cache_id) {
  return hash_combine(identity_of(file), hash_text(cache_id));
}

// Without the inode and ctime, which a copy of the output folder does not keep. 0 if there is no file.
uint64_t seal_of(const fs::path& cached) {
  const FileStamp stamp = FileStamp::of(cached);
  return stamp == FileStamp() ? 0 : hash_combine(1, stamp.bytes, stamp.modified.count());
}

// A file's times move in ticks, so a second write within the tick of the first would leave no mark.
bool was_at_rest(const FileStamp& stamp, Nanos since) {
  const bool has_fine_ticks = stamp.changed % 1s != 0ns;
  return since - stamp.changed > (has_fine_ticks ? 20ms : 2s);
}

}  // namespace

uint64_t identity_of(const InputFile& file) {
  const FileStamp& stamp = file.stamp;
  return hash_combine(hash_text(fs::path(file.path).filename().native()), stamp.bytes, stamp.inode,
                      stamp.modified.count(), stamp.changed.count());
}

fs::path FileIndex::plain_path(const fs::path& folder) {
  return OutputFolder::cache_directory(folder) / "index";
}

fs::path FileIndex::path() const { return plain_path(folder_).concat(key_ == nullptr ? "" : ".sealed"); }

FileIndex::FileIndex(const fs::path& folder, const anonymize::Key* key) : folder_(folder), key_(key) {
  std::string bytes;
  try {
    bytes = storage::read_file_if_any(path());
    if (key_ != nullptr) bytes = key_->unseal(kPurpose, bytes).value_or("");
  } catch (const std::system_error&) {
    return;
  }
  const std::string_view body = std::string_view(bytes).substr(std::min(bytes.size(), heading_of("").size()));
  if (bytes.starts_with(heading_of(body)))
    std::tie(files_, seals_) = decode<std::pair<decltype(files_), decltype(seals_)>>(std::string(body));
}

const std::vector<Ingested>* FileIndex::find(const InputFile& file, const std::string& cache_id) const {
  const auto found = files_.find(key_of(file, cache_id));
  if (found == files_.end()) return nullptr;
  const auto is_lost = [this](const Ingested& part) {
    return !part.shard.empty() && is_missing_or_altered(OutputFolder::shard_directory(folder_) / part.shard);
  };
  return std::ranges::any_of(found->second, is_lost) ? nullptr : &found->second;
}

void FileIndex::remember(std::span<const SourceFile> parts, const std::string& cache_id, Nanos since) {
  const InputFile& file = parts.front().input;
  std::vector<Ingested> known;
  for (const SourceFile& part : parts) {
    if (!part.ingested.shard.empty()) seal(OutputFolder::shard_directory(folder_) / part.ingested.shard);
    known.emplace_back(part.ingested).was_cached = true;
  }
  if (known.front().may_differ || !was_at_rest(file.stamp, since) || FileStamp::of(file.path) != file.stamp)
    return;
  files_[key_of(file, cache_id)] = std::move(known);
  has_changed_ = true;
}

void FileIndex::retain(std::span<const SourceFile> seen, const std::string& cache_id,
                       std::set<std::string> digests) {
  std::set<uint64_t> keys;
  for (const SourceFile& file : seen) {
    keys.insert(key_of(file.input, cache_id));
    digests.erase(file.ingested.digest);
  }
  const size_t forgotten = std::erase_if(files_, [&](const auto& file) {
    return !keys.contains(file.first) && !digests.contains(file.second.front().digest);
  });
  has_changed_ = has_changed_ || forgotten > 0;
}

std::set<std::string> FileIndex::shards() const {
  std::set<std::string> names;
  for (const auto& [key, parts] : files_) {
    for (const Ingested& part : parts) names.insert(part.shard);
  }
  return names;
}

void FileIndex::seal(const fs::path& cached) {
  const uint64_t seal = seal_of(cached);
  has_changed_ = std::exchange(seals_[cached.filename()], seal) != seal || has_changed_;
}

bool FileIndex::is_missing_or_altered(const fs::path& cached) const {
  const uint64_t seal = seal_of(cached);
  const auto sealed = seals_.find(cached.filename());
  return seal == 0 || (sealed != seals_.end() && sealed->second != seal);
}

std::vector<std::string> FileIndex::altered_shards() const {
  std::vector<std::string> names;
  for (const auto& [name, sealed] : seals_) {
    const uint64_t seal = seal_of(OutputFolder::shard_directory(folder_) / name);
    if (seal != 0 && seal != sealed) names.push_back(name);
  }
  return names;
}

void FileIndex::save() {
  if (!std::exchange(has_changed_, false) || folder_.empty()) return;
  std::erase_if(seals_, [this](const auto& seal) {
    return seal_of(OutputFolder::shard_directory(folder_) / seal.first) == 0 &&
           seal_of(OutputFolder::calls_directory(folder_) / seal.first) == 0;
  });
  const std::string body = encode(std::pair(files_, seals_));
  const fs::path draft = path().concat(".draft");
  try {
    std::string bytes = heading_of(body) + body;
    File::create(draft).write(key_ == nullptr ? bytes : key_->seal(kPurpose, std::move(bytes)));
    fs::rename(draft, path());
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
  }
}

}  // namespace lockstep::pipeline
