#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include "anonymize/policy.h"
#include "anonymize/redactor.h"

namespace lockstep::pipeline {

// Policy `public` as a job's threads share it. It works in two steps, since files are sorted into runs by
// their true hosts and times. As a Policy it is `internal`, but notes the users that it meets and leaves
// cards whole; conceal() then gives what may be written.
class Concealer final : public anonymize::Policy {
 public:
  // With a public `folder`, what conceal() adds to the ledger is on disk there before it returns. So the root
  // learns of it, from any process and after any crash. Throws Error.
  Concealer(const std::filesystem::path& key_file, const std::filesystem::path& policy_file,
            std::filesystem::path folder = {});

  [[nodiscard]] std::string id() const override { return redactor_.policy_id(); }
  void apply(TraceInfo& trace) const override;
  void apply(RankRecord& record) const override { internal_->apply(record); }
  void apply(JobLog& log) const override { internal_->apply(log); }
  void apply(Card& /*card*/) const override {}

  [[nodiscard]] const anonymize::Key& key() const { return key_; }
  [[nodiscard]] std::string digest(std::string_view digest) const { return redactor_.digest(digest); }
  // See Redactor::trace().
  [[nodiscard]] TraceInfo conceal(const TraceInfo& trace, Nanos origin) const;
  [[nodiscard]] RankRecord conceal(const RankRecord& record) const;
  // With its events, which then count from the start of the first.
  [[nodiscard]] Trace conceal(Trace trace) const;

  // Only while no other thread uses any of this.
  [[nodiscard]] anonymize::Redactor& redactor() { return redactor_; }

  // Where a public folder keeps those additions until a job has put them in its ledger.
  static std::filesystem::path journal_of(const std::filesystem::path& folder);

 private:
  auto journaled(auto work) const;

  anonymize::Key key_;
  std::unique_ptr<const anonymize::Policy> internal_ = anonymize::make_policy("internal");
  std::filesystem::path folder_;
  mutable std::mutex mutex_;
  mutable anonymize::Redactor redactor_;
};

// Throws UsageError if a key, a policy file or input would be published with the `folder`.
void refuse_secrets_within(const std::filesystem::path& folder,
                           std::initializer_list<std::filesystem::path> files);

}  // namespace lockstep::pipeline
