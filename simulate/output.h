#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace lockstep::simulate {

// A file being written. Every failure throws std::system_error.
class OutputFile {
 public:
  enum class Mode {
    kCreate,  // fails if the file exists
    kCreateGzip,
    kAppend,  // each write is one system call, so lines from several processes do not mix
  };

  OutputFile(std::filesystem::path path, Mode mode);
  ~OutputFile();

  void write(std::string_view text);
  // Without this, the file may be incomplete.
  void close();

 private:
  struct Deflater;
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void deflate(std::string_view text, bool last);
  void put(const void* bytes, size_t size);
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Closer> file_;
  std::unique_ptr<Deflater> deflater_;
};

}  // namespace lockstep::simulate
