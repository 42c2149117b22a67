// Lets the Python tests call a launcher, each time from a new process:
//
//     launch_driver local|slurm ACTION[,ACTION...] FOLDER SCRIPT LIMIT_SECONDS [NAME=VALUE |
//     -SBATCH_OPTION]...
//
// An action is start, poll, wait or cancel. An ending is printed as lines: kind, seconds, job id and reason.

#include <fmt/core.h>

#include <array>
#include <span>
#include <thread>

#include "core/error.h"
#include "core/text.h"
#include "schedulers/launch/launcher.h"

namespace lockstep::schedulers {
namespace {

void print(const std::optional<Ending>& ending) {
  constexpr std::array kKinds{"done", "out_of_memory", "crash", "timeout", "lost"};
  if (!ending) return;
  fmt::print("{}\n{}\n{}\n{}\n", kKinds.at(ending->kind), seconds(ending->ran_for), ending->job_id,
             ending->reason);
}

void drive(const std::vector<std::string>& words) {
  Launch launch;
  launch.name = "a trial's name";
  launch.folder = words.at(3);
  launch.script = words.at(4);
  launch.directory = std::filesystem::current_path();
  launch.time_limit = round_nanos(std::stod(words.at(5)) * 1e9);
  for (const std::string& word : std::span(words).subspan(6)) {
    if (word.starts_with('-')) {
      launch.options.push_back(word);
    } else {
      launch.environment[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
  }

  const auto launcher = words[1] == "slurm" ? make_slurm_launcher() : make_local_launcher();
  for (const std::string_view action : split(words[2], ",")) {
    if (action == "start") launcher->start(launch);
    if (action == "cancel") launcher->cancel(launch);
    if (action != "poll" && action != "wait") continue;
    auto ending = launcher->poll(launch);
    for (; !ending && action == "wait"; ending = launcher->poll(launch)) std::this_thread::sleep_for(10ms);
    print(ending);
  }
}

}  // namespace
}  // namespace lockstep::schedulers

int main(int count, char** words) try {
  lockstep::schedulers::drive({words, words + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
