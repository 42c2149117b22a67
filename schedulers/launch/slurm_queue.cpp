#include "schedulers/launch/slurm_queue.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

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
  if (!question_ || waitpid(question_->squeue, nullptr, WNOHANG) != 0) return;
  kill(question_->squeue, SIGKILL);
  wait_for(question_->squeue);
}

void SlurmQueue::refresh(Nanos interval) {
  if (question_) take_answer(*question_);
  if (!question_ && (!asked_at_ || Clock::now() - *asked_at_ >= interval)) ask();
}

void SlurmQueue::ask() {
  std::vector<std::string> words{"squeue",
                                 "--noheader",
                                 "--all",
                                 "--states=all",
                                 fmt::format("--user={}", getuid()),
                                 fmt::format("--format={}%F|%T|%r|%o", kRecordMark)};
  if (!cluster_.empty()) words.push_back("--clusters=" + cluster_);
  Question question;
  const Spawn squeue(words, slurm_environment(), {}, question.answer, question.complaints);
  asked_at_ = Clock::now();
  if (const int error = squeue.start(question.squeue)) {
    note_failure(std::generic_category().message(error));
  } else {
    question_.emplace(std::move(question));
  }
}

void SlurmQueue::take_answer(const Question& question) {
  int status = 0;
  const pid_t ended = waitpid(question.squeue, &status, WNOHANG);
  if (ended == 0) return;
  if (ended > 0 && shell_status(status) == 0) {
    jobs_ = parse_jobs(content_of(question.answer));
    jobs_asked_at_ = asked_at_;
    failures_ = 0;
  } else {
    note_failure(content_of(question.complaints));
  }
  question_.reset();
}

// A failure says nothing of any job, but the user should know why none of them ends.
void SlurmQueue::note_failure(std::string_view complaint) {
  constexpr int kFailuresToTell = 3;
  if (++failures_ != kFailuresToTell) return;
  fmt::print(stderr, "lockstep: warning: squeue fails ({}). Waiting for Slurm to answer.\n",
             printable(trim(complaint)));
}

}  // namespace lockstep::schedulers
