#include "live/agent/ring_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "core/dates.h"
#include "core/error.h"
#include "core/text.h"
#include "live/agent/mapped_ring.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;

// Whatever else lies in the folder is not ours to read or remove.
bool is_named_by_a_probe(const fs::path& file) { return std::ranges::all_of(file.stem().string(), is_digit); }

// A probe locks its draft only just after making it.
bool is_stale(const fs::path& draft) { return current_time() - FileStamp::of(draft).modified > 1min; }

}  // namespace

RingFolder::RingFolder(fs::path path) : path_(std::move(path)) {
  // A last slash would make lstat follow a link.
  if (!path_.has_filename()) path_ = path_.parent_path();
  claim();
}

RingFolder::~RingFolder() {
  if (was_made_here_) rmdir(path_.c_str());
}

void RingFolder::claim() {
  was_made_here_ = mkdir(path_.c_str(), S_IRWXU) == 0;
  struct stat status{};
  if ((!was_made_here_ && errno != EEXIST) || lstat(path_.c_str(), &status) != 0) {
    throw Error(fmt::format("cannot make the rings' folder {}: {}. Choose another with --rings.",
                            path_.string(), std::generic_category().message(errno)));
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(
        fmt::format("{} is not a folder that you own and only you can write to. Remove it, or choose another "
                    "with --rings.",
                    path_.string()));
  }
  lock_.emplace(File::open(path_));
  if (!lock_->try_lock()) {
    throw Error(
        fmt::format("another agent has {}. Stop it, or choose another folder with --rings.", path_.string()));
  }
}

std::vector<std::string> RingFolder::scan() {
  if (!fs::exists(path_)) claim();
  std::vector<std::string> rings;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const fs::path& file = entry.path();
    if (!is_named_by_a_probe(file)) continue;
    if (file.extension() == probes::kRingSuffix) rings.push_back(file.filename());
    if (!file.has_extension() && is_stale(file)) remove_if_abandoned(file.filename());
  }
  return rings;
}

void RingFolder::remove(const std::string& name) const { unlink((path_ / name).c_str()); }

void RingFolder::remove_if_abandoned(const std::string& name) const try {
  if (!RingFile(path_ / name).holder()) remove(name);
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it has gone, or no probe made it
}

size_t RingFolder::room_for_dead_rings() const {
  constexpr uintmax_t kMost = 256;
  std::error_code unknown;  // then the capacity is the largest number
  return std::min(kMost, fs::space(path_, unknown).capacity / 4 / sizeof(probes::Ring));
}

}  // namespace lockstep::live
