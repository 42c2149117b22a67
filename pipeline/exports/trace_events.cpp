#include "pipeline/exports/trace_events.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "core/error.h"
#include "core/hash.h"
#include "core/json_text.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBlockBytes = size_t{1} << 20;

std::string microseconds(Nanos time) {
  const int64_t size = std::abs(time.count());
  return fmt::format("{}{}.{:03}", time < 0ns ? "-" : "", size / 1000, size % 1000);
}

// A pipe or a device is written to as it is.
fs::path draft_for(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || !path.has_filename())
    throw UsageError(fmt::format("{} is a folder. Give --out a file, such as timeline.json.", path.string()));
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), ignored);
  if (fs::is_other(path, ignored) || fs::is_symlink(path, ignored)) return path;
  return path.parent_path() / fmt::format(".lockstep-{}-{:x}.draft", getpid(), hash_text(path.native()));
}

}  // namespace

std::string json_string(std::string_view text) { return json_line(nlohmann::json(text)); }

TraceEventFile::TraceEventFile(fs::path path, std::string_view block)
    : path_(std::move(path)),
      draft_(draft_for(path_)),
      file_(gzopen(draft_.c_str(), path_.extension() == ".gz" ? "wb3" : "wbT"), gzclose),
      pending_(R"({"displayTimeUnit":"ms",)") {
  if (!file_) fail();
  if (!block.empty()) pending_ += fmt::format(R"("lockstep":{},)", block);
  pending_ += R"("traceEvents":[)";
}

TraceEventFile::~TraceEventFile() {
  std::error_code ignored;
  if (draft_ != path_) fs::remove(draft_, ignored);
}

void TraceEventFile::name_process(int64_t pid, std::string_view text) { name("process", {pid}, pid, text); }
void TraceEventFile::name_thread(Thread thread, std::string_view text) {
  name("thread", thread, thread.tid, text);
}

void TraceEventFile::name(std::string_view what, Thread thread, int64_t position, std::string_view text) {
  fmt::format_to(std::back_inserter(next_event()),
                 R"({{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})", what, thread.pid,
                 thread.tid, json_string(text));
  fmt::format_to(std::back_inserter(next_event()),
                 R"({{"ph":"M","name":"{}_sort_index","pid":{},"tid":{},"args":{{"sort_index":{}}}}})", what,
                 thread.pid, thread.tid, position);
}

void TraceEventFile::add_metadata(std::string_view name, std::string_view args) {
  fmt::format_to(std::back_inserter(next_event()), R"({{"ph":"M","name":"{}","pid":0,"tid":0,"args":{}}})",
                 name, args);
}

void TraceEventFile::add_slice(Thread thread, std::string_view category, std::string_view name, Interval span,
                               std::string_view args) {
  fmt::format_to(std::back_inserter(next_event()),
                 R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{},"dur":{},"args":{}}})",
                 category, name, thread.pid, thread.tid, microseconds(span.begin),
                 microseconds(span.length()), args);
}

void TraceEventFile::add_arrow(std::string_view name, Thread from, Nanos leaves, Thread to, Nanos arrives) {
  const int64_t id = events_;
  const auto add_end = [&](std::string_view phase, Thread thread, Nanos time) {
    fmt::format_to(std::back_inserter(next_event()),
                   R"({{"ph":{},"cat":"wait","name":{},"id":{},"pid":{},"tid":{},"ts":{}}})", phase, name, id,
                   thread.pid, thread.tid, microseconds(time));
  };
  add_end(R"("s")", from, leaves);
  add_end(R"("f","bp":"e")", to, arrives);
}

void TraceEventFile::finish() {
  pending_ += "\n]}\n";
  flush();
  if (gzclose(file_.release()) != Z_OK || std::rename(draft_.c_str(), path_.c_str()) != 0) fail();
}

std::string& TraceEventFile::next_event() {
  if (pending_.size() >= kBlockBytes) flush();
  return pending_ += events_++ == 0 ? "\n" : ",\n";
}

void TraceEventFile::flush() {
  if (gzfwrite(pending_.data(), 1, pending_.size(), file_.get()) != pending_.size()) fail();
  pending_.clear();
}

void TraceEventFile::fail() const {
  throw Error(fmt::format("cannot write {}: {}. Choose another --out.", path_.string(),
                          std::generic_category().message(errno)));
}

}  // namespace lockstep::pipeline
