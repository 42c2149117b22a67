#include "stages/align/series.h"

#include <unordered_map>

namespace lockstep::align {

uint64_t kind_of(const timeline::Call& call) {
  const bool on_host = call.backend == Backend::kHost;
  if (!is_point_to_point(call.op)) {
    return hash_combine(hash_text(name_of(call.op)), has_uniform_size(call.op) ? call.size.value : 0,
                        on_host);
  }
  return hash_combine(0, call.op == Op::kSendRecv ? 0 : 1 + call.upwards, on_host);
}

std::vector<Place> place_calls(std::span<const timeline::Call> calls, std::span<const GroupKey> groups) {
  std::vector<Place> places;
  places.reserve(calls.size());
  std::unordered_map<uint64_t, int32_t> lengths;
  for (size_t i = 0; i < calls.size(); ++i) {
    const timeline::Call& call = calls[i];
    const uint64_t kind = kind_of(call);
    const int32_t repeat = call.step.valid() ? call.step.repeat : call.capture.value;
    const uint64_t series = hash_combine(kind, groups[i].value, call.step.number, repeat, call.stretch);
    places.push_back({.kind = kind, .series = series, .index = lengths[series]++});
  }
  for (Place& place : places) place.length = lengths[place.series];
  return places;
}

}  // namespace lockstep::align
