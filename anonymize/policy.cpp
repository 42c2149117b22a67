#include "anonymize/policy.h"

#include <fmt/core.h>

#include <utility>

#include "anonymize/card_scrubber.h"
#include "anonymize/scrubber.h"
#include "core/error.h"

namespace lockstep::anonymize {
namespace {

// For names that have to come out the same in every rank's file.
void scrub_words(std::initializer_list<std::string*> words) {
  for (std::string* word : words) *word = Scrubber::scrub_paths_and_addresses(*word);
}

class InternalPolicy final : public Policy {
 public:
  // Raise the number when the same input would be stored differently.
  [[nodiscard]] std::string id() const override { return "internal-1"; }

  void apply(TraceInfo& trace) const override {
    std::vector<std::string*> free_text{&trace.header.process, &trace.header.job_id};
    for (Name& name : trace.names) {
      name.family = Scrubber::scrub_paths_and_addresses(name.family);
      if (name.kind == EventKind::kKernel) {
        name.text = Scrubber::scrub_paths_and_addresses(name.text);
      } else {
        free_text.push_back(&name.text);
      }
    }
    for (Track& track : trace.tracks) free_text.insert(free_text.end(), {&track.process, &track.thread});
    for (Group& group : trace.groups) {
      // A group's name has to come out the same on every rank, whatever else each one's file reveals.
      group.name = Scrubber::scrub_paths_and_addresses(group.name);
      free_text.push_back(&group.description);
    }
    trace.header.host = Scrubber::scrub_paths_and_addresses(trace.header.host);
    trace.header.device = Scrubber::scrub_paths_and_addresses(trace.header.device);

    Scrubber scrubber = scrubber_for(std::exchange(trace.private_text, {}));
    for (const std::string* text : free_text) scrubber.learn_from(*text);
    for (std::string* text : free_text) *text = scrubber.scrub(*text);
  }

  // The readers of dumps and logs keep no stack frames, thread names or messages, only these words.
  void apply(RankRecord& record) const override {
    for (RecordedGroup& recorded : record.groups)
      scrub_words({&recorded.group.name, &recorded.group.description});
    for (RecordedCall& call : record.calls) scrub_words({&call.type});
  }

  void apply(JobLog& log) const override {
    for (LoggedProcess& process : log.processes) scrub_words({&process.host});
    for (WatchdogReport& report : log.reports) scrub_words({&report.group, &report.description});
  }

  void apply(Card& card) const override { scrub_card(card); }
};

}  // namespace

std::unique_ptr<const Policy> make_policy(std::string_view name) {
  if (name == "internal") return std::make_unique<InternalPolicy>();
  throw UsageError(fmt::format("--anonymize {}: there is no such policy. Give internal or public.", name));
}

}  // namespace lockstep::anonymize
