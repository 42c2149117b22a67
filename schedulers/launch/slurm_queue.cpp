#include "schedulers/launch/slurm_queue.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/error.h"
#include "core/text.h"

namespace lockstep::schedulers {
namespace {

// Parts one job from the next, since a path may hold line feeds.
constexpr std::string_view kRecordMark = "\x1e";

std::vector<QueuedJob> parse_jobs(std::string_view answer) {
  std::vector<QueuedJob> jobs;
  for (std::string_view record : split(answer, kRecordMark)) {
    const auto next_field = [&record] {
      const std::string_view field = record.substr(0, record.find('|'));
      record.remove_prefix(std::min(record.size(), field.size() + 1));
      return std::string(field);
    };
    QueuedJob job{next_field(), next_field(), next_field(), std::string(trim(record))};
    if (!job.state.empty()) jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace

Environment slurm_environment() {
  Environment environment = own_environment();
  std::erase_if(environment,
                [](const auto& entry) { return starts_with_any(entry.first, {"SQUEUE_", "SCANCEL_"}); });
  return environment;
}

bool QueuedJob::has_ended() const {
  return is_one_of(state, {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL",
                           "PREEMPTED", "BOOT_FAIL", "DEADLINE"});
}

SlurmQueue::~SlurmQueue() {
  if (!answer_ || waitpid(squeue_, nullptr, WNOHANG) != 0) return;
  kill(squeue_, SIGKILL);
  wait_for(squeue_);
}

void SlurmQueue::refresh(Nanos interval) {
  if (answer_) take_answer();
  if (!answer_ && (!asked_at_ || Clock::now() - *asked_at_ >= interval)) ask();
}

void SlurmQueue::ask() {
  std::vector<std::string> words{"squeue",
                                 "--noheader",
                                 "--all",
                                 "--states=all",
                                 fmt::format("--user={}", getuid()),
                                 fmt::format("--format={}%F|%T|%r|%o", kRecordMark)};
  if (!cluster_.empty()) words.push_back("--clusters=" + cluster_);
  Descriptor answer = Descriptor::in_memory();
  const Spawn squeue(words, slurm_environment(), {}, answer, Descriptor::open("/dev/null", O_WRONLY));
  asked_at_ = Clock::now();
  if (squeue.start(squeue_) == 0) answer_.emplace(std::move(answer));
}

void SlurmQueue::take_answer() {
  int status = 0;
  const pid_t ended = waitpid(squeue_, &status, WNOHANG);
  if (ended == 0) return;
  // A failure says nothing of any job.
  if (ended > 0 && shell_status(status) == 0) {
    jobs_ = parse_jobs(answer_->content());
    jobs_asked_at_ = asked_at_;
  }
  answer_.reset();
}

}  // namespace lockstep::schedulers
