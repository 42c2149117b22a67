#include "live/watch/environment.h"

#include <fmt/core.h>
#include <unistd.h>

#include "core/error.h"
#include "live/warn.h"

namespace lockstep::live {
namespace {

// An empty item would stand for the current folder.
std::string joined(const std::string& first, const std::string& second, char separator = ':') {
  return first.empty() || second.empty() ? first + second : first + separator + second;
}

std::string job_name(const Environment& environment, const std::string& chosen) {
  for (const std::string& name : {chosen, environment.get("LOCKSTEP_JOB"), environment.get("SLURM_JOB_ID")}) {
    if (!name.empty()) return name;
  }
  return "job";
}

}  // namespace

Environment::Environment() {
  for (char** entry = environ; *entry != nullptr; ++entry) entries_.emplace_back(*entry);
}

std::string Environment::get(const std::string& name) const {
  for (const std::string& entry : entries_) {
    if (entry.starts_with(name + '=')) return entry.substr(name.size() + 1);
  }
  return "";
}

void Environment::set(const std::string& name, const std::string& value) {
  std::erase_if(entries_, [&](const std::string& entry) { return entry.starts_with(name + '='); });
  entries_.push_back(name + '=' + value);
}

void Environment::prepend(const std::string& list, const std::string& item) {
  set(list, joined(item, get(list)));
}

void Environment::append(const std::string& list, const std::string& item, char separator) {
  set(list, joined(get(list), item, separator));
}

// After the user's own, since a sanitizer's runtime has to be first. But before the MPI tuner, which hides
// calls from what follows it.
void Environment::preload(const std::filesystem::path& library) {
  // LD_PRELOAD is split at spaces too, but LD_LIBRARY_PATH is not.
  const bool has_space = contains(library.native(), " ");
  if (has_space) append("LD_LIBRARY_PATH", library.parent_path());
  const std::string before = get("LD_PRELOAD");
  const size_t tuner = before.ends_with(kMpiTuner) ? before.find_last_of(": ") + 1 : before.size();
  std::string others = before.substr(0, tuner);
  if (others.ends_with(':')) others.pop_back();
  set("LD_PRELOAD", joined(joined(others, has_space ? library.filename() : library), before.substr(tuner)));
}

void Environment::offer_nccl_plugin(const std::string& variable, std::string_view kind,
                                    const std::filesystem::path& libraries) {
  const std::string plugin = libraries / "libnccl-profiler-lockstep.so";
  const std::string chosen = get(variable);
  if (chosen.empty()) {
    set(variable, plugin);
  } else if (chosen != plugin) {
    warn(fmt::format("NCCL takes one {}, and {} names {}. Unset it to use Lockstep's.", kind, variable,
                     chosen));
  }
}

bool fits_in_search_path(const std::filesystem::path& folder) {
  return !contains_any(folder.native(), {":", ";"});
}

void check_search_path(const std::filesystem::path& folder) {
  if (fits_in_search_path(folder)) return;
  throw Error(fmt::format("LD_PRELOAD cannot name {}. Move Lockstep to a path without colons or semicolons.",
                          folder.string()));
}

std::vector<std::string> probed_environment(const ProbeSettings& settings) {
  check_search_path(settings.libraries);
  Environment environment;
  if (!settings.rings.empty()) environment.set("LOCKSTEP_RINGS", absolute(settings.rings));
  environment.set("LOCKSTEP_JOB", job_name(environment, settings.job));
  environment.preload(settings.libraries / "liblockstep_mpi.so");
  // Python runs only the first sitecustomize.py that it finds.
  environment.prepend("PYTHONPATH", settings.libraries / "python/auto");
  environment.offer_nccl_plugin("NCCL_PROFILER_PLUGIN", "profiler", settings.libraries);
  return std::move(environment).entries();
}

}  // namespace lockstep::live
