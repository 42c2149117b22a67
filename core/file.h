#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "core/descriptor.h"
#include "core/units.h"

namespace lockstep {

// An open file or directory. Interrupted calls are retried here; other failures throw std::system_error.
class File {
 public:
  static File open(const std::filesystem::path& path);
  // Opens for writing, and creates or empties.
  static File create(const std::filesystem::path& path);

  // Fills `buffer` unless the file ends first. Returns the number of bytes read.
  [[nodiscard]] size_t read(std::span<char> buffer) const;
  void write(std::string_view bytes) const;
  void sync() const;
  // False if another process holds the lock. The lock goes when the file closes or its holder dies.
  [[nodiscard]] bool try_lock() const;

 private:
  File(std::filesystem::path path, int flags);
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path path_;
  Descriptor descriptor_;
};

// What the file system says of a file. While it stays the same, so do the file's bytes.
struct FileStamp {
  int64_t bytes = 0;
  uint64_t inode = 0;
  Nanos modified{};  // since the Unix epoch
  Nanos changed{};   // ctime, which no program can set back

  // Follows links. All zero if there is no such file.
  static FileStamp of(const std::filesystem::path& path);

  bool operator==(const FileStamp&) const = default;
  void serialize(auto& archive) { archive(bytes, inode, modified, changed); }
};

// Returns once the bytes are on disk.
void write_file(const std::filesystem::path& path, std::string_view bytes);

// A new private directory, removed with its content.
class TemporaryDirectory {
 public:
  // Its path is `prefix` and six random characters.
  explicit TemporaryDirectory(const std::filesystem::path& prefix = std::filesystem::temp_directory_path() /
                                                                    "lockstep-");
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace lockstep
