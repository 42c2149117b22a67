// A job is known by its token, which is in the name of its batch script. So it is found even if nobody lived
// to hear its id, and is never confused with a job that has the same id after the controller lost its state.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "schedulers/launch/batch_script.h"
#include "schedulers/launch/launcher.h"
#include "schedulers/launch/log_lines.h"
#include "schedulers/launch/post_mortem.h"
#include "schedulers/launch/slurm_ending.h"
#include "schedulers/launch/slurm_queue.h"

namespace lockstep::schedulers {
namespace {

using Clock = SlurmQueue::Clock;

// A job that ends in good order says so in its folder, so the controller is asked seldom until then.
constexpr Nanos kUsualInterval = 15s;
constexpr Nanos kShortestInterval = 500ms;
constexpr Nanos kLongestWait = 120s;
constexpr Nanos kNap = 20ms;

bool is_on_path(std::string_view program) {
  return std::ranges::any_of(split(own_environment()["PATH"], ":"), [program](std::string_view folder) {
    return access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0;
  });
}

int run(std::vector<std::string> words, const std::filesystem::path& directory, const Descriptor& out,
        const Descriptor& err) {
  const std::string program = words[0];
  pid_t child = 0;
  if (const int error = Spawn(std::move(words), slurm_environment(), directory, out, err).start(child)) {
    throw Error(fmt::format("cannot run {} in {}: {}. Check that the folder exists.", program,
                            directory.string(), std::generic_category().message(error)));
  }
  return wait_for(child);
}

// What `sbatch --parsable` printed: ID or ID;CLUSTER. A site's wrapper may print more around it.
struct Receipt {
  explicit Receipt(const JobFolder& folder) {
    for_each_log_line(folder.handle, [this](std::string_view line, int64_t) {
      const auto fields = split(line, ";");
      if (fields.empty() || !parse_integer(fields[0])) return;
      id = fields[0];
      cluster = fields.size() > 1 ? fields[1] : "";
    });
  }

  std::string id;
  std::string cluster;
};

void scancel(const std::string& id, const std::string& cluster) {
  std::vector<std::string> words{"scancel", id};
  if (!cluster.empty()) words.push_back("--clusters=" + cluster);
  const Descriptor nowhere = open_descriptor("/dev/null", O_WRONLY);
  run(words, "/", nowhere, nowhere);
}

// It asks for more than it can ever be given.
bool waits_in_vain(const QueuedJob& job) {
  return job.state == "PENDING" &&
         (is_one_of(job.reason,
                    {"PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints",
                     "DependencyNeverSatisfied", "InvalidAccount", "InvalidQOS"}) ||
          (contains(job.reason, "Max") && contains(job.reason, "PerJob")));
}

class SlurmLauncher final : public Launcher {
 public:
  void start(const Launch& launch) override {
    const JobFolder folder(launch.folder);
    // An earlier launcher may have submitted it.
    const auto deadline = Clock::now() + kLongestWait;
    std::optional<QueuedJob> earlier;
    while (!(earlier = look_up(folder, true))) nap_until(deadline, launch);
    if (!is_gone(*earlier)) return;
    submit(launch, folder);
  }

  std::optional<Ending> poll(const Launch& launch) override {
    const JobFolder folder(launch.folder);
    const auto job = look_up(folder, false);
    if (!job) return std::nullopt;
    if (waits_in_vain(*job) && !std::filesystem::exists(folder.cancel)) {
      write_file(folder.cancel,
                 fmt::format("Slurm would never start it ({}). Ask for less, or for another partition\n",
                             job->reason));
      scancel(job->id, Receipt(folder).cluster);
      watches_[first_line_of(folder.token)].hurried_at = Clock::now();
    }
    if (!is_gone(*job)) return std::nullopt;

    const std::string why_cancelled = first_line_of(folder.cancel);
    Ending ending = why_cancelled.empty() ? slurm_ending(*job, folder) : lost(why_cancelled);
    ending.job_id = job->id;
    return ending;
  }

  void cancel(const Launch& launch) override {
    const JobFolder folder(launch.folder);
    const auto deadline = Clock::now() + kLongestWait;
    for (Clock::time_point next_try;; nap_until(deadline, launch)) {
      const auto job = look_up(folder, true);
      if (job && is_gone(*job)) return;
      if (!job || Clock::now() < next_try) continue;
      write_file(folder.cancel, "");
      scancel(job->id, Receipt(folder).cluster);
      next_try = Clock::now() + kUsualInterval;
    }
  }

 private:
  struct Watch {
    Clock::time_point since = Clock::now();       // older answers may be from before the submission
    std::optional<Clock::time_point> hurried_at;  // since when its end has been expected
  };

  static bool is_gone(const QueuedJob& job) { return job.has_ended() || job.state == kUnknownToSlurm; }

  static void nap_until(Clock::time_point deadline, const Launch& launch) {
    if (Clock::now() > deadline) {
      throw Error(fmt::format("Slurm has not told what became of {} in {}. Check squeue, and run this again.",
                              printable(launch.name), format_duration(kLongestWait)));
    }
    std::this_thread::sleep_for(kNap);
  }

  void submit(const Launch& launch, const JobFolder& folder) {
    const std::string token = folder.renew();
    const std::filesystem::path script = folder.state / (token + ".sbatch");
    write_file(script, batch_script(launch, token));

    // The last of two options wins. A requeued job would find its folder used.
    std::vector<std::string> words{"sbatch"};
    words.insert(words.end(), launch.options.begin(), launch.options.end());
    words.insert(words.end(), {"--parsable", "--no-requeue", "--open-mode=append",
                               "--output=" + as_file_pattern(folder.stdout_log),
                               "--error=" + as_file_pattern(folder.stderr_log), script});
    // sbatch itself writes the id, and holds the lock, so it does not matter if this process is killed
    // meanwhile.
    const Descriptor complaints = file_in_memory();
    if (run(words, launch.directory, folder.hold(), complaints) == 0) {
      has_reached_controller_ = true;
      return;
    }
    const std::string complaint = content_of(complaints);
    // It may have arrived all the same. poll() finds out when the controller is back.
    if (contains(complaint, "Socket timed out") ||
        (has_reached_controller_ && contains_any(complaint, {"Unable to contact", "Zero Bytes"})))
      return;
    std::filesystem::remove(folder.token);
    throw Error(fmt::format("sbatch refused {}: {}. Check its options, and the #SBATCH lines of {}.",
                            printable(launch.name), printable(trim(complaint)), launch.script.string()));
  }

  // Nothing until the controller has answered. A job's last state is kept in its folder, as the controller
  // forgets.
  std::optional<QueuedJob> look_up(const JobFolder& folder, bool is_urgent) {
    const std::string token = first_line_of(folder.token);
    if (token.empty()) return QueuedJob{"", std::string(kUnknownToSlurm), "", ""};
    const std::filesystem::path last_state = folder.state / "slurm";
    if (const std::string kept = first_line_of(last_state); split(kept, "|").size() == 3) {
      const auto fields = split(kept, "|");
      return QueuedJob{std::string(fields[0]), std::string(fields[1]), std::string(fields[2]), ""};
    }
    if (folder.is_held()) return std::nullopt;

    Watch& watch = watches_[token];
    const Receipt receipt(folder);
    SlurmQueue& queue = queues_.try_emplace(receipt.cluster, receipt.cluster).first->second;
    if (!watch.hurried_at && (is_urgent || folder.read_exit())) watch.hurried_at = Clock::now();
    queue.refresh(interval_for(watch));
    if (!queue.is_newer_than(watch.since)) return std::nullopt;
    has_reached_controller_ = true;

    // An array or a job of several parts has a line for each.
    QueuedJob job{receipt.id, std::string(kUnknownToSlurm), "None", ""};
    for (const QueuedJob& listed : queue.jobs()) {
      if (contains(listed.script, token) && is_gone(job)) job = listed;
    }
    if (job.has_ended()) write_file(last_state, fmt::format("{}|{}|{}\n", job.id, job.state, job.reason));
    if (job.has_ended()) watches_.erase(token);
    return job;
  }

  // Short when there is likely to be news, and longer the longer that none comes.
  static Nanos interval_for(const Watch& watch) {
    const Nanos waited = Clock::now() - watch.hurried_at.value_or(watch.since);
    return std::clamp(waited / 2, watch.hurried_at ? kShortestInterval : 4 * kShortestInterval,
                      kUsualInterval);
  }

  std::map<std::string, SlurmQueue> queues_;  // by cluster
  std::map<std::string, Watch> watches_;      // by token
  bool has_reached_controller_ = false;
};

}  // namespace

std::unique_ptr<Launcher> make_slurm_launcher() {
  for (const std::string_view program : {"sbatch", "squeue", "scancel"}) {
    if (!is_on_path(program)) {
      throw Error(
          fmt::format("there is no {} on PATH. Run this on a login node, or run the jobs locally.", program));
    }
  }
  return std::make_unique<SlurmLauncher>();
}

}  // namespace lockstep::schedulers
