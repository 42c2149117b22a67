#include "tuning/search/policies/command.h"

#include <fmt/core.h>

#include <thread>

#include "core/file.h"
#include "schedulers/launch/launcher.h"
#include "schedulers/stop.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;
using schedulers::Ending;

// In each of its two logs.
constexpr int64_t kMostBytes = 1 << 20;
constexpr std::string_view kScript = "exec /bin/sh -c \"$LOCKSTEP_AGENT\" < \"$LOCKSTEP_QUESTION\"\n";

// Returns whether either was too long.
bool cut_logs(const fs::path& folder) {
  bool was_cut = false;
  for (const fs::path& log : {folder / "stdout.log", folder / "stderr.log"}) {
    if (FileStamp::of(log).bytes <= kMostBytes) continue;
    fs::resize_file(log, kMostBytes);
    was_cut = true;
  }
  return was_cut;
}

// Empty if all went well.
std::string failure_of(const schedulers::Launch& launch) {
  const auto launcher = schedulers::make_local_launcher();
  launcher->start(launch);
  for (;; std::this_thread::sleep_for(10ms)) {
    const std::optional<Ending> ending = launcher->poll(launch);
    if (cut_logs(launch.folder) || schedulers::stop_signal() != 0) {
      launcher->cancel(launch);
      cut_logs(launch.folder);
      schedulers::check_for_stop();
      return fmt::format("it printed more than {}", format_size(ByteCount{kMostBytes}));
    }
    if (!ending) continue;
    if (ending->kind == Ending::kDone) return "";
    if (ending->kind != Ending::kTimeout) return ending->reason;
    return fmt::format("it passed its time limit of {}", format_duration(launch.time_limit));
  }
}

}  // namespace

std::string run_agent(const AgentSettings& agent, const fs::path& folder, std::string_view question) {
  const fs::path here = fs::absolute(folder);
  const fs::path input = here / "question.json";
  const schedulers::Launch launch{
      .name = "agent",
      .folder = here,
      .script = here / "ask.sh",
      .directory = agent.directory.empty() ? "." : agent.directory,
      .environment = {{"LOCKSTEP_AGENT", agent.command}, {"LOCKSTEP_QUESTION", input}},
      .time_limit = agent.time_limit};
  write_file(input, question);
  write_file(launch.script, kScript);
  if (const std::string failure = failure_of(launch); !failure.empty())
    throw Error(
        fmt::format("the agent failed ({}). Its logs are in {}. Mend it, and run the search again to go on.",
                    failure, folder.string()));
  std::string answer(kMostBytes, '\0');
  answer.resize(File::open(here / "stdout.log").read(answer));
  return answer;
}

}  // namespace lockstep::search
