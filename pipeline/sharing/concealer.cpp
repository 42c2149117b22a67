#include "pipeline/sharing/concealer.h"

#include <fmt/core.h>

#include "anonymize/scrubber.h"
#include "core/error.h"
#include "core/file.h"
#include "pipeline/refusals.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using anonymize::Subject;

fs::path required(const fs::path& key_file) {
  if (!key_file.empty()) return key_file;
  throw UsageError("policy public needs --key-file. Make a key with `lockstep keygen FILE`, and keep it.");
}

}  // namespace

Concealer::Concealer(const fs::path& key_file, const fs::path& policy_file, fs::path folder)
    : key_(required(key_file)),
      folder_(std::move(folder)),
      redactor_(key_, anonymize::read_rules(policy_file)) {
  if (!folder_.empty()) refuse_secrets_within(folder_, {key_file, policy_file});
}

fs::path Concealer::journal_of(const fs::path& folder) {
  return storage::OutputFolder::cache_directory(folder) / "pseudonyms";
}

void Concealer::apply(TraceInfo& trace) const {
  const anonymize::Scrubber people = anonymize::scrubber_for(trace.private_text);
  internal_->apply(trace);
  const std::scoped_lock lock(mutex_);
  for (const std::string& user : people.users())
    redactor_.ledger().note({Subject::kUser, anonymize::Fate::kDropped, user});
}

auto Concealer::journaled(auto work) const {
  std::unique_lock lock(mutex_);
  auto result = work();
  std::vector<const anonymize::Entry*> news = redactor_.ledger().take_news();
  lock.unlock();

  // The root has these from the plans, and nearly every file would bring a new one.
  std::erase_if(news, [](const auto* entry) {
    return entry->subject == Subject::kHost || entry->subject == Subject::kJob;
  });
  if (news.empty() || folder_.empty()) return result;
  const std::string sealed = anonymize::seal_entries(key_, news);
  const fs::path file = journal_of(folder_) / fmt::format("{:016x}.sealed", hash_text(sealed));
  try {
    write_file(file, sealed);
  } catch (const std::system_error& error) {
    throw Error(fmt::format("cannot write {}: {}. Make room there, or choose another --out.", file.string(),
                            error.code().message()));
  }
  return result;
}

TraceInfo Concealer::conceal(const TraceInfo& trace, Nanos origin) const {
  return journaled([&] { return redactor_.trace(trace, origin); });
}

RankRecord Concealer::conceal(const RankRecord& record) const {
  return journaled([&] { return redactor_.record(record); });
}

Trace Concealer::conceal(Trace trace) const {
  const Nanos origin = trace.header.span.begin;
  for (std::vector<Event>& events : trace.events.values) {
    for (Event& event : events) event.start -= origin;
  }
  return {conceal(trace, origin), std::move(trace.events)};
}

void refuse_secrets_within(const fs::path& folder, std::initializer_list<fs::path> files) {
  for (const fs::path& file : files) {
    if (file.empty() || !lies_in(file, folder)) continue;
    throw UsageError(
        fmt::format("{} lies in --out, and would be published with it. Keep it elsewhere.", file.string()));
  }
}

}  // namespace lockstep::pipeline
