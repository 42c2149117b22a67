#include "live/watch/environment.h"

#include <fmt/core.h>
#include <unistd.h>

#include "core/error.h"
#include "live/warn.h"

namespace lockstep::live {
namespace {

class Environment {
 public:
  Environment() {
    for (char** entry = environ; *entry != nullptr; ++entry) entries_.emplace_back(*entry);
  }

  [[nodiscard]] std::string get(const std::string& name) const {
    for (const std::string& entry : entries_) {
      if (entry.starts_with(name + '=')) return entry.substr(name.size() + 1);
    }
    return "";
  }

  void set(const std::string& name, const std::string& value) {
    std::erase_if(entries_, [&](const std::string& entry) { return entry.starts_with(name + '='); });
    entries_.push_back(name + '=' + value);
  }

  void prepend(const std::string& list, const std::string& item) { set(list, joined(item, get(list))); }
  void append(const std::string& list, const std::string& item) { set(list, joined(get(list), item)); }

  [[nodiscard]] std::vector<std::string> entries() && { return std::move(entries_); }

 private:
  // An empty item would stand for the current folder.
  static std::string joined(const std::string& first, const std::string& second) {
    return first.empty() || second.empty() ? first + second : first + ':' + second;
  }

  std::vector<std::string> entries_;
};

// After the user's own, since a sanitizer's runtime has to be first.
void preload(Environment& environment, const std::filesystem::path& library) {
  // LD_PRELOAD is split at spaces too, but LD_LIBRARY_PATH is not.
  const bool has_space = contains(library.native(), " ");
  if (has_space) environment.append("LD_LIBRARY_PATH", library.parent_path());
  environment.append("LD_PRELOAD", has_space ? library.filename() : library);
}

void add_nccl_plugin(Environment& environment, const std::string& plugin) {
  const std::string chosen = environment.get("NCCL_PROFILER_PLUGIN");
  if (chosen.empty()) {
    environment.set("NCCL_PROFILER_PLUGIN", plugin);
  } else if (chosen != plugin) {
    warn(fmt::format(
        "NCCL takes one profiler, and NCCL_PROFILER_PLUGIN names {}. Unset it to use Lockstep's.", chosen));
  }
}

std::string job_name(const Environment& environment, const std::string& chosen) {
  for (const std::string& name : {chosen, environment.get("LOCKSTEP_JOB"), environment.get("SLURM_JOB_ID")}) {
    if (!name.empty()) return name;
  }
  return "job";
}

}  // namespace

bool fits_in_search_path(const std::filesystem::path& folder) {
  return !contains_any(folder.native(), {":", ";"});
}

std::vector<std::string> probed_environment(const ProbeSettings& settings) {
  if (!fits_in_search_path(settings.libraries)) {
    throw Error(
        fmt::format("LD_PRELOAD cannot name {}. Move Lockstep to a path without colons or semicolons.",
                    settings.libraries.string()));
  }
  Environment environment;
  if (!settings.rings.empty()) environment.set("LOCKSTEP_RINGS", absolute(settings.rings));
  environment.set("LOCKSTEP_JOB", job_name(environment, settings.job));
  preload(environment, settings.libraries / "liblockstep_mpi.so");
  // Python runs only the first sitecustomize.py that it finds.
  environment.prepend("PYTHONPATH", settings.libraries / "python/auto");
  add_nccl_plugin(environment, settings.libraries / "libnccl-profiler-lockstep.so");
  return std::move(environment).entries();
}

}  // namespace lockstep::live
