#include "probes/nccl/knobs.h"

#include <algorithm>

#include "probes/tuner/numeric_knob.h"

namespace lockstep::probes::nccl {
namespace {

struct Named {
  std::string_view name;
  std::string_view profilers_name;
  int number;
};

constexpr auto kAlgorithms =
    std::to_array<Named>({{"tree", "TREE", 0}, {"ring", "RING", 1}, {"pat", "PAT", 6}});
constexpr auto kProtocols =
    std::to_array<Named>({{"ll", "LL", 0}, {"ll128", "LL128", 1}, {"simple", "SIMPLE", 2}});
constexpr std::array kChannels{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};
// The first leaves it to NCCL, as does a setting from a space without this knob.
constexpr std::array kChunkBytes{0,         16 << 10,  32 << 10, 64 << 10, 128 << 10,
                                 256 << 10, 512 << 10, 1 << 20,  2 << 20};
constexpr uint8_t kFirstChannels = 7;
constexpr uint8_t kFirstChunk = 6;

enum KnobIndex : uint8_t { kAlgorithmKnob, kProtocolKnob, kChannelsKnob, kChunkKnob };

// NCCL multiplies a cost by 1024 to keep a long ring from summing 8-bit floats, which would lose precision.
constexpr float kMostTimesTheBest = 100;

uint32_t bit_of(size_t algorithm_place, size_t protocol_place) {
  return 1U << ((algorithm_place * kProtocols.size()) + protocol_place);
}

tuner::Knob categorical_knob(const char* name, std::span<const Named> values) {
  tuner::Knob knob{.name = name};
  for (const Named& value : values) knob.values.emplace_back(value.name);
  return knob;
}

}  // namespace

float Costs::cost_of(Cell cell) const {
  const size_t at = (cell.algorithm * protocols_) + cell.protocol;
  return cell.protocol < protocols_ && at < cells_.size() ? cells_[at] : -1;
}

bool Costs::allows(Cell cell) const {
  const float cost = cost_of(cell);
  for (const Named& algorithm : kAlgorithms) {
    for (const Named& protocol : kProtocols) {
      const float other = cost_of({algorithm.number, protocol.number});
      if (other > 0 && cost > kMostTimesTheBest * other) return false;
    }
  }
  return cost >= 0;
}

uint32_t Costs::allowed_cells() const {
  uint32_t cells = 0;
  for (size_t algorithm = 0; algorithm < kAlgorithms.size(); ++algorithm) {
    for (size_t protocol = 0; protocol < kProtocols.size(); ++protocol) {
      if (allows({kAlgorithms[algorithm].number, kProtocols[protocol].number}))
        cells |= bit_of(algorithm, protocol);
    }
  }
  return cells;
}

void Costs::choose(Cell cell) { cells_[(cell.algorithm * protocols_) + cell.protocol] = 0; }

tuner::Space space_of(uint32_t allowed_cells, bool has_chunks) {
  tuner::Space space{
      {categorical_knob("algorithm", kAlgorithms), categorical_knob("protocol", kProtocols),
       tuner::numeric_knob("channels", kChannels, kFirstChannels)},
      [=](const tuner::Setting& setting) {
        return setting.is_default ||
               (allowed_cells & bit_of(setting.places[kAlgorithmKnob], setting.places[kProtocolKnob])) != 0;
      }};
  if (has_chunks) space.knobs.push_back(tuner::numeric_knob("chunk_bytes", kChunkBytes, kFirstChunk));
  return space;
}

std::optional<Choice> choice_of(const tuner::Setting& setting) {
  const auto& places = setting.places;
  if (setting.is_default || places[kAlgorithmKnob] >= kAlgorithms.size() ||
      places[kProtocolKnob] >= kProtocols.size() || places[kChannelsKnob] >= kChannels.size() ||
      places[kChunkKnob] >= kChunkBytes.size())
    return std::nullopt;
  return Choice{{kAlgorithms[places[kAlgorithmKnob]].number, kProtocols[places[kProtocolKnob]].number},
                kChannels[places[kChannelsKnob]],
                static_cast<size_t>(kChunkBytes[places[kChunkKnob]])};
}

std::optional<Cell> cell_named(std::string_view algorithm, std::string_view protocol) {
  const auto* row = std::ranges::find(kAlgorithms, algorithm, &Named::profilers_name);
  const auto* column = std::ranges::find(kProtocols, protocol, &Named::profilers_name);
  if (row == kAlgorithms.end() || column == kProtocols.end()) return std::nullopt;
  return Cell{row->number, column->number};
}

}  // namespace lockstep::probes::nccl
