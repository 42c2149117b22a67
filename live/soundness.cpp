#include "live/soundness.h"

#include <algorithm>

namespace lockstep::live {
namespace {

using Flaw = std::optional<std::string_view>;

template <class T>
bool rises(const std::vector<T>& items, auto key) {
  return std::ranges::adjacent_find(items, std::greater_equal{}, key) == items.end();
}

bool has_sound_totals(const Report& report) {
  constexpr Nanos kLatest{4'000'000'000'000'000'000};
  return report.taken > 0ns && report.taken <= kLatest && report.first_row <= kMostRows &&
         report.dropped >= 0 && report.dropped <= kMostRows && report.unlisted >= 0;
}

Flaw find_flaw(const std::vector<ProbedCall>& calls, bool have_ended,
               const std::vector<ProbedGroup>& groups) {
  for (const ProbedCall& call : calls) {
    const auto group = std::ranges::lower_bound(groups, call.group, {}, &ProbedGroup::row);
    if (group == groups.end() || group->row != call.group) return "a call names a group that is not listed";
    if (!is_sound(call, *group)) return "a call's numbers are out of range";
    if ((call.end != 0ns) != have_ended)
      return have_ended ? "an ended call has no end" : "an open call has an end";
  }
  return std::nullopt;
}

}  // namespace

Flaw find_flaw(const Report& report) {
  if (!is_sound(report.rank)) return "the rank's number or names are out of range";
  if (!has_sound_totals(report)) return "the time or the counts of calls are out of range";
  if (!std::ranges::all_of(report.groups, [](const ProbedGroup& group) { return is_sound(group); }))
    return "a group's numbers are out of range";
  if (!is_sound(report.sample)) return "the sample's numbers are out of range";
  if (!rises(report.groups, &ProbedGroup::row)) return "the groups are not in order of row";
  if (!rises(report.open, &ProbedCall::position)) return "the open calls are not in order of position";
  if (const Flaw flaw = find_flaw(report.ended, true, report.groups)) return flaw;
  return find_flaw(report.open, false, report.groups);
}

}  // namespace lockstep::live
