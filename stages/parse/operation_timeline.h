#pragma once

#include <map>
#include <string>
#include <vector>

#include "stages/parse/operation_calls.h"
#include "stages/parse/operation_workers.h"
#include "stages/parse/reader.h"

namespace lockstep::parse {

// Whether a span is one of an operation timeline, which names its category after it.
bool is_timeline_operation(const RawEvent& event);

// The operation timelines of ByteDance's StragglerAnalysis. A file is a job, and gives a trace for each
// recorded worker. Who the workers are is said last, so all operations are held until then.
class OperationTimelineHandler final : public ChromeTraceHandler {
 public:
  void on_key(std::string_view /*key*/) override {}
  void on_member(std::string_view /*key*/, std::string_view /*json*/) override {}
  bool needs_args(const RawEvent& /*event*/) override { return true; }
  bool on_event(const RawEvent& event) override;

  // No traces if no operation could be read.
  [[nodiscard]] Reading finish(PartSinks& sinks, const Classifier& classifier) &&;

 private:
  struct Kind {
    int32_t name = 0;
    std::vector<OperationMeaning> meanings;
  };

  const Kind& kind_of(std::string_view token);
  // Gives each operation its worker, and leaves out those that have none or only enclose others.
  void assign_workers(const WorkerLayout::Plan& plan);

  WorkerLayout layout_;
  std::map<std::string, Kind, std::less<>> kinds_;  // by their names' tokens
  std::vector<std::string> names_;
  StringBudget name_budget_ = StringBudget::for_names();
  std::vector<Operation> operations_;
  int64_t dropped_ = 0;
};

}  // namespace lockstep::parse
