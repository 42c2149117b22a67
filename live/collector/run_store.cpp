#include "live/collector/run_store.h"

#include <fmt/core.h>

#include <fstream>

#include "core/formats.h"
#include "core/text.h"
#include "live/warn.h"
#include "stages/parse/call_log.h"
#include "stages/parse/shared_json.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;

constexpr Nanos kLongestHold = 2s;
// Well below a ring's queue, which cannot move on until they are stored.
constexpr size_t kMostHeldCalls = 2048;
constexpr size_t kLongestName = 64;
constexpr std::string_view kCapturePrefix = "capture_";
constexpr std::string_view kDumpPrefix = "hang_rank";

fs::path capture_folder(const fs::path& run, int64_t capture) {
  return run / fmt::format("{}{}", kCapturePrefix, capture);
}

fs::path log_path(const fs::path& run, int64_t capture, TraceRank rank) {
  return capture_folder(run, capture) / fmt::format("rank{}.calls", rank.value);
}

std::vector<fs::path> files_named(std::string_view prefix, const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code none;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, none)) {
    if (entry.path().filename().string().starts_with(prefix)) files.push_back(entry.path());
  }
  return files;
}

int64_t last_capture(const fs::path& run) {
  int64_t last = 1;
  for (const fs::path& folder : files_named(kCapturePrefix, run))
    last =
        std::max(last, parse_integer(folder.filename().string().substr(kCapturePrefix.size())).value_or(1));
  return last;
}

std::optional<parse::CallLogEnd> latest_log(const fs::path& run, int64_t capture, TraceRank rank) {
  const std::optional<parse::CallLogEnd> end = parse::find_call_log_end(log_path(run, capture, rank));
  return end ? end : parse::find_call_log_end(log_path(run, capture - 1, rank));
}

void write_bytes(const fs::path& path, std::string_view bytes, std::ios::openmode mode) {
  std::ofstream file(path, std::ios::binary | mode);
  file << bytes;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace

std::string name_run_of(const fs::path& runs, const ProbedRank& rank) {
  std::string label = rank.job.empty() ? "job" : rank.job.substr(0, kLongestName);
  std::ranges::replace_if(label, [](char c) { return !is_alphanumeric(c); }, '_');
  const uint64_t launch = hash_combine(hash_text(rank.job), hash_text(rank.launch), rank.world_size);
  const auto name = [&](int start) {
    return fmt::format("{}-{:08x}{}", label, launch >> 32, start == 1 ? "" : fmt::format("-{}", start));
  };
  std::error_code none;
  for (int start = 1;; ++start) {
    const fs::path run = runs / name(start);
    const std::optional<parse::CallLogEnd> log = latest_log(run, last_capture(run), rank.rank);
    if (log ? log->ring == rank.ring : !fs::exists(runs / name(start + 1), none)) return name(start);
  }
}

RunStore::RunStore(fs::path folder, int64_t kept_bytes)
    : folder_(std::move(folder)), kept_bytes_(kept_bytes), capture_(last_capture(folder_)) {}

RunStore::~RunStore() {
  for (auto& [rank, log] : logs_) {
    if (!log.held.empty()) write(log);
  }
}

uint64_t RunStore::admit(const ProbedRank& rank) {
  const std::optional<parse::CallLogEnd> end = latest_log(folder_, capture_, rank.rank);
  const uint64_t rows = end && end->ring == rank.ring ? end->rows : 0;
  write(logs_[rank.rank] = {.rank = rank, .rows = rows, .stored_rows = rows});
  return rows;
}

uint64_t RunStore::add(const LiveRank& rank, std::span<const ProbedCall> calls, Nanos now) {
  Log& log = logs_.at(rank.identity.rank);
  // Ranks take turns, so that their writes do not all come at once.
  if (log.held.empty())
    log.due = now + kLongestHold - ((now + Nanos(log.rank.ring.value >> 8)) % kLongestHold);
  for (const ProbedCall& call : calls) {
    if (!log.groups.contains(call.group)) log.groups[call.group] = rank.groups.at(call.group).own;
  }
  log.held.insert(log.held.end(), calls.begin(), calls.end());
  log.rows = rank.rows;
  const bool is_over = rank.closed || rank.state == ProcessState::kGone;
  if (!log.held.empty() && (is_over || now >= log.due || log.held.size() >= kMostHeldCalls)) write(log);
  return log.stored_rows;
}

void RunStore::write(Log& log) {
  try {
    if (log.capture == capture_ && 2 * log.bytes >= kept_bytes_)
      fs::remove_all(capture_folder(folder_, ++capture_ - 2));
    append_held(log);
  } catch (const std::system_error& error) {
    warn(error);
    log.capture = 0;
    log.has_gap = true;
  }
  log.held.clear();
  log.groups.clear();
  log.stored_rows = log.rows;
}

void RunStore::append_held(Log& log) {
  const fs::path path = log_path(folder_, capture_, log.rank.rank);
  std::string bytes;
  if (log.capture != capture_) {
    const std::optional<parse::CallLogEnd> end = parse::find_call_log_end(path);
    log.bytes = end && end->ring == log.rank.ring ? static_cast<int64_t>(end->bytes) : 0;
    fs::create_directories(path.parent_path());
    if (fs::exists(path)) fs::resize_file(path, log.bytes);  // a write may have been cut short
    if (log.bytes == 0) bytes = parse::open_call_log(log.rank, log.stored_rows);
    log.capture = capture_;
    log.stated_groups.clear();
  }
  for (const auto& [row, group] : log.groups) {
    if (log.stated_groups.insert(row).second) bytes += parse::log_group(group, log.stored_rows);
  }
  if (!log.held.empty() && std::exchange(log.has_gap, false)) log.held.front().flags |= ProbedCall::kAfterGap;
  bytes += parse::log_calls(log.held, log.rows);
  write_bytes(path, bytes, std::ios::app);
  log.bytes += std::ssize(bytes);
}

void RunStore::keep_hang(const std::map<TraceRank, RankRecord>& records) try {
  forget_hang();
  for (const auto& [rank, record] : records) {
    const nlohmann::json block{{"format", formats::kSharedDump.tag()}, {"record", record}};
    write_bytes(folder_ / fmt::format("{}{}.json", kDumpPrefix, rank.value),
                nlohmann::json{{"lockstep", block}}.dump(), std::ios::trunc);
  }
} catch (const std::system_error& error) {
  warn(error);
}

void RunStore::forget_hang() {
  std::error_code ignored;
  for (const fs::path& dump : files_named(kDumpPrefix, folder_)) fs::remove(dump, ignored);
}

void RunStore::warn(const std::system_error& error) {
  if (has_warned_.exchange(true)) return;
  live::warn(fmt::format(
      "{}. The job is still watched, but its stored run will lack calls until there is room.", error.what()));
}

}  // namespace lockstep::live
