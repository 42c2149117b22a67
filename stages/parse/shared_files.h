#pragma once

#include <string_view>
#include <variant>

#include "core/records.h"
#include "stages/parse/raw_event.h"
#include "stages/parse/reader.h"
#include "stages/parse/trace_builder.h"

// The traces and dumps that `lockstep anonymize` writes; see docs/sharing.md. Their names are pseudonyms, so
// they state the classes and arguments that other readers work out. They come from strangers, and later
// stages index with their numbers, so each number is checked here.
namespace lockstep::parse {

// So that times and their shifts can be added and subtracted.
constexpr Nanos kFurthestSharedTime{2'000'000'000'000'000'000};
constexpr bool is_shared_time(Nanos time) {
  return time >= -kFurthestSharedTime && time <= kFurthestSharedTime;
}

// Of bytes, elements or calls. Far more than any cluster moves.
constexpr int64_t kMostAmount = int64_t{1} << 60;
constexpr bool is_amount(int64_t amount, int64_t least = kUnknownCount) {
  return amount >= least && amount <= kMostAmount;
}

constexpr bool is_rank_or_none(TraceRank rank) { return rank >= kNoRank && rank.value < kMaxRanks; }
constexpr bool is_count_of_ranks(int64_t count) { return count >= 0 && count <= kMaxRanks; }

class SharedFileError : public Error {
 public:
  // Adds the remedy.
  explicit SharedFileError(std::string_view cause);
};

// These throw SharedFileError.
void require_shared(bool holds, std::string_view otherwise);
void require_sound(const Group& group);
void require_sound(const RankRecord& record);

// Whether a top-level member makes the file a shared trace, of any release.
bool is_shared_trace_block(std::string_view key, std::string_view json);
bool opens_like_shared_dump(std::string_view head);

std::variant<RankRecord, Rejection> parse_shared_dump(std::string_view text);

// Throws SharedFileError or NewerFormat.
class SharedTraceHandler final : public ChromeTraceHandler {
 public:
  SharedTraceHandler(EventSink& sink, const Classifier& classifier) : builder_(sink, classifier) {}

  void on_key(std::string_view /*key*/) override {}
  void on_member(std::string_view key, std::string_view json) override;
  bool needs_args(const RawEvent& /*event*/) override { return true; }
  bool on_event(const RawEvent& event) override;

  [[nodiscard]] TraceInfo finish() &&;

 private:
  void add_row(std::string_view table, int64_t position, std::string_view json);

  TraceBuilder builder_;
  TraceHeader stated_;
  StringBudget track_budget_ = StringBudget::for_tracks();
  StringBudget group_budget_ = StringBudget::for_groups();
};

}  // namespace lockstep::parse
