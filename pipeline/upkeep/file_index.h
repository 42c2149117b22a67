#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "anonymize/key.h"
#include "pipeline/run_folders.h"

namespace lockstep::pipeline {

// What earlier jobs made of each file, so that a night on which it is untouched costs one `stat`. It holds no
// path, and losing it costs only time. The root alone has it.
//
// It also has a *seal* for each file of the cache: its size and time when it was last known to be sound. A
// run that is not stale reads none of its shards, so nothing else would notice their damage.
class FileIndex {
 public:
  // An empty one, which is never saved.
  FileIndex() = default;
  // That of an output folder. Empty if it is missing or damaged, or if another version wrote it. A public
  // folder's is sealed with its `key`.
  explicit FileIndex(const std::filesystem::path& folder, const anonymize::Key* key = nullptr);

  // Of the one that is not sealed.
  static std::filesystem::path plain_path(const std::filesystem::path& folder);

  // Null unless the file is as it was when a cache with this id ingested it, and its shards are too.
  [[nodiscard]] const std::vector<Ingested>* find(const InputFile& file, const std::string& cache_id) const;
  // `parts` are all of one file, whose reading began at `since`.
  void remember(std::span<const SourceFile> parts, const std::string& cache_id, Nanos since);
  // Forgets all but the `seen` files, and those with one of these `digests` that were not seen to have moved.
  void retain(std::span<const SourceFile> seen, const std::string& cache_id, std::set<std::string> digests);
  [[nodiscard]] std::set<std::string> shards() const;

  // These take a path within the output folder.
  void seal(const std::filesystem::path& cached);
  [[nodiscard]] bool is_missing_or_altered(const std::filesystem::path& cached) const;
  // The names of the sealed shards that are.
  [[nodiscard]] std::vector<std::string> altered_shards() const;

  // If anything has changed. A failure is ignored.
  void save();

 private:
  [[nodiscard]] std::filesystem::path path() const;

  std::filesystem::path folder_;
  const anonymize::Key* key_ = nullptr;
  std::map<uint64_t, std::vector<Ingested>> files_;
  std::map<std::string, uint64_t> seals_;  // by the file's name
  bool has_changed_ = false;
};

// Tells this file, as it is now, from every other. Moving its folder does not change it.
uint64_t identity_of(const InputFile& file);

}  // namespace lockstep::pipeline
