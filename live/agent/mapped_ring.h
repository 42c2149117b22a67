#pragma once

#include <filesystem>
#include <optional>

#include "probes/ring/layout.h"

namespace lockstep::live {

// A file in the rings' folder, held open to ask who has locked it.
class RingFile {
 public:
  // Throws std::system_error.
  explicit RingFile(std::filesystem::path path);
  RingFile(const RingFile&) = delete;
  RingFile& operator=(const RingFile&) = delete;
  ~RingFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  // The process that holds the lock; 0 for one in a pid namespace that this one cannot see into.
  [[nodiscard]] std::optional<pid_t> holder() const;
  [[nodiscard]] bool is_mapped_by(pid_t process) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

// Another process's ring, in this one's memory.
class MappedRing {
 public:
  // Access to the ring, one at a time in a thread. Touching a file that has been cut short raises SIGBUS;
  // during a visit the whole ring turns to zeros instead, its magic number included.
  class Visit {
   public:
    explicit Visit(const MappedRing& mapped);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    probes::Ring& ring;
  };

  // Throws Error if the file is not of a ring's size.
  explicit MappedRing(const RingFile& file);
  MappedRing(const MappedRing&) = delete;
  MappedRing& operator=(const MappedRing&) = delete;
  ~MappedRing();

 private:
  probes::Ring* ring_;
};

}  // namespace lockstep::live
