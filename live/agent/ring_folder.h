#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/file.h"

namespace lockstep::live {

// The folder in which a node's probes make their rings. They record only while it exists.
class RingFolder {
 public:
  // Makes it, for this user alone. Throws Error if others could write to it, or if another agent has it.
  explicit RingFolder(std::filesystem::path path);
  RingFolder(const RingFolder&) = delete;
  RingFolder& operator=(const RingFolder&) = delete;
  // Removes it if it was made here and is empty.
  ~RingFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // The names of the rings. Also removes the drafts of processes that died while making theirs, and makes the
  // folder again if something has removed it.
  [[nodiscard]] std::vector<std::string> scan();

  void remove(const std::string& name) const;
  // Unless a process holds its lock.
  void remove_if_abandoned(const std::string& name) const;

  // How many rings of ended processes may wait for a collector.
  [[nodiscard]] size_t room_for_dead_rings() const;

 private:
  void claim();

  std::filesystem::path path_;
  std::optional<File> lock_;
  bool was_made_here_ = false;
};

}  // namespace lockstep::live
