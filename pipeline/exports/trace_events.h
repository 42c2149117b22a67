#pragma once

#include <zlib.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/intervals.h"

namespace lockstep::pipeline {

// A JSON string.
std::string json_string(std::string_view text);

// Writes a file in Chrome's trace event format, which Perfetto opens; gzipped if its name ends in .gz. The
// file appears only once it is finished. Everything throws Error if it cannot be written.
class TraceEventFile {
 public:
  struct Thread {
    int64_t pid = 0;
    int64_t tid = 0;
  };

  // `block` is JSON, and goes before the events as the member "lockstep".
  explicit TraceEventFile(std::filesystem::path path, std::string_view block = {});
  TraceEventFile(const TraceEventFile&) = delete;
  TraceEventFile& operator=(const TraceEventFile&) = delete;
  ~TraceEventFile();

  // Viewers list both in order of their ids.
  void name_process(int64_t pid, std::string_view text);
  void name_thread(Thread thread, std::string_view text);
  // Viewers pass over metadata whose name they do not know. `args` is JSON.
  void add_metadata(std::string_view name, std::string_view args);
  // The slices of a thread must nest. `name` and `args` are JSON.
  void add_slice(Thread thread, std::string_view category, std::string_view name, Interval span,
                 std::string_view args = "{}");
  // Between the innermost slices that are open at those times.
  void add_arrow(std::string_view name, Thread from, Nanos leaves, Thread to, Nanos arrives);
  void finish();

 private:
  void name(std::string_view what, Thread thread, int64_t position, std::string_view text);
  std::string& next_event();
  void flush();
  [[noreturn]] void fail() const;

  std::filesystem::path path_, draft_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string pending_;
  int64_t events_ = 0;
};

}  // namespace lockstep::pipeline
