#include "storage/output_folder.h"

#include <fmt/core.h>

#include <array>

#include "core/error.h"
#include "core/formats.h"
#include "core/text.h"
#include "storage/hdf5.h"

namespace lockstep::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGenerations = ".generations";
constexpr std::string_view kCurrent = "current";
constexpr std::array kOutputs{OutputFolder::kResults, OutputFolder::kReport, OutputFolder::kPrometheus,
                              OutputFolder::kSite, OutputFolder::kChanges};

std::vector<fs::path> entries_of(const fs::path& directory) {
  return {fs::directory_iterator(directory), fs::directory_iterator()};
}

// A file that is missing or damaged is left to its reader.
void refuse_newer_outputs(const fs::path& folder) {
  const auto check = [&](const StoredFormat& format, std::string_view name, const char* attribute) {
    const fs::path file = OutputFolder::current_outputs(folder) / name;
    int64_t version = 0;
    try {
      version = Hdf5File::open(file).root().integer_attribute(attribute);
    } catch (const StorageError&) {
      return;
    }
    format.refuse_newer(version, file);
  };
  check(formats::kResults, OutputFolder::kResults, "format");
  check(formats::kCatalog, OutputFolder::kCatalog, "version");
}

}  // namespace

OutputFolder::OutputFolder(fs::path path) : path_(std::move(path)) {
  try {
    refuse_foreign_files();
    refuse_newer_outputs(path_);
    fs::create_directories(path_ / kGenerations);
    fs::create_directories(shard_directory(path_));
    fs::create_directories(calls_directory(path_));
    lock_.emplace(File::create(path_ / ".lock"));
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot write to {}: {}. Give --out a folder that you can write to.",
                            path_.string(), error.code().message()));
  }
  if (!lock_->try_lock()) {
    throw Error(
        fmt::format("another job is writing to {}. Wait for it, or choose another --out.", path_.string()));
  }
  // What a killed job left half written may be what filled the disk.
  for (const fs::path& directory : {shard_directory(path_), calls_directory(path_)}) {
    for (const fs::path& file : entries_of(directory)) {
      if (file.extension() == ".draft") fs::remove(file);
    }
  }
  const fs::path current = current_outputs(path_);
  std::error_code ignored;
  for (const fs::path& generation : entries_of(path_ / kGenerations)) {
    if (current != path_ && fs::exists(current) && !fs::equivalent(generation, current, ignored))
      fs::remove_all(generation, ignored);
  }
}

void OutputFolder::refuse_foreign_files() const {
  const auto refuse_unless_ours = [this](std::string_view name, std::string_view target) {
    const fs::path entry = path_ / name;
    if (!fs::exists(fs::symlink_status(entry))) return;
    if (fs::is_symlink(entry) && *fs::read_symlink(entry).begin() == target) return;
    throw Error(
        fmt::format("{} is in the way: it is not a link that Lockstep made. Move it, or choose another "
                    "--out. (Copy an output folder with `cp -a` or `rsync -a`, which keep links.)",
                    entry.string()));
  };
  for (const std::string_view name : kOutputs) refuse_unless_ours(name, kCurrent);
  refuse_unless_ours(kCurrent, kGenerations);
}

bool OutputFolder::is_one(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path / kGenerations, ignored);
}

void OutputFolder::require(const fs::path& path) {
  refuse_newer_outputs(path);
  if (is_one(path)) return;
  throw Error(fmt::format("{} is not an output folder. Give the folder that was --out of `lockstep process`.",
                          path.string()));
}

fs::path OutputFolder::cache_directory(const fs::path& folder) { return folder / "cache"; }
fs::path OutputFolder::shard_directory(const fs::path& folder) { return cache_directory(folder) / "shards"; }
fs::path OutputFolder::calls_directory(const fs::path& folder) { return cache_directory(folder) / "calls"; }

fs::path OutputFolder::current_outputs(const fs::path& folder) {
  std::error_code not_a_link;  // as in a copy that followed links
  const fs::path generation = fs::read_symlink(folder / kCurrent, not_a_link);
  if (!not_a_link) return folder / generation;
  return fs::is_directory(folder / kCurrent, not_a_link) ? folder / kCurrent : folder;
}

void OutputFolder::read_current(const fs::path& folder, const std::function<void(const fs::path&)>& read) {
  for (fs::path outputs; outputs != current_outputs(folder);) {
    outputs = current_outputs(folder);
    try {
      read(outputs);
    } catch (const Error&) {
      if (outputs == current_outputs(folder)) throw;
    }
  }
}

void OutputFolder::publish(const std::function<void(const fs::path&)>& write) const {
  const std::vector<fs::path> earlier = entries_of(path_ / kGenerations);
  int64_t latest = 0;
  for (const fs::path& old : earlier)
    latest = std::max(latest, parse_integer(old.filename().string()).value_or(0));
  const fs::path generation = fs::path(kGenerations) / std::to_string(latest + 1);

  std::error_code ignored;
  fs::create_directory(path_ / generation);
  try {
    write(path_ / generation);
  } catch (...) {
    fs::remove_all(path_ / generation, ignored);
    throw;
  }
  for (const fs::path& directory : {generation, fs::path(kGenerations)}) {
    File::open(path_ / directory).sync();
  }

  // On the first run these lead nowhere until the rename.
  for (const std::string_view name : kOutputs) {
    if (!fs::is_symlink(path_ / name)) fs::create_symlink(fs::path(kCurrent) / name, path_ / name);
  }
  const fs::path next = path_ / ".next";
  fs::remove(next);
  fs::create_symlink(generation, next);
  fs::rename(next, path_ / kCurrent);
  File::open(path_).sync();

  for (const fs::path& old : earlier) fs::remove_all(old, ignored);
}

}  // namespace lockstep::storage
