#include "stages/align/series.h"

#include <unordered_map>

namespace lockstep::align {

std::vector<Place> place_calls(std::span<const timeline::Call> calls, std::span<const GroupKey> groups) {
  std::vector<Place> places;
  places.reserve(calls.size());
  std::unordered_map<uint64_t, int32_t> lengths;
  for (size_t i = 0; i < calls.size(); ++i) {
    const timeline::Call& call = calls[i];
    const uint64_t kind =
        hash_combine(hash_text(name_of(call.op)), has_uniform_size(call.op) ? call.size.value : 0,
                     call.backend == Backend::kHost);
    const int32_t repeat = call.step.valid() ? call.step.repeat : call.capture.value;
    const uint64_t series = hash_combine(kind, groups[i].value, call.step.number, repeat);
    places.push_back({.kind = kind, .series = series, .index = lengths[series]++});
  }
  for (Place& place : places) place.length = lengths[place.series];
  return places;
}

}  // namespace lockstep::align
