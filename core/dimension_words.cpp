#include "core/dimension_words.h"

#include "core/text.h"

namespace lockstep {

// An earlier word here outranks a later one.
Dimension described_dimension(std::string_view description) {
  const std::string lower = lowercase(description);
  const std::vector<std::string_view> words = split(lower, "_-:. ()0123456789");
  const auto says = [&](std::initializer_list<std::string_view> any) {
    return std::ranges::any_of(words, [any](std::string_view word) { return is_one_of(word, any); });
  };
  if (says({"dp", "data", "ddp", "fsdp", "efsdp", "hsdp", "shard", "replicate", "batch", "loss"}))
    return Dimension::kData;
  if (says({"tp", "etp", "tensor"})) return Dimension::kTensor;
  if (says({"ep", "expert"})) return Dimension::kExpert;
  if (says({"cp", "context", "sequence", "ulysses"})) return Dimension::kContext;
  if (says({"pp", "pipeline", "embedding"})) return Dimension::kPipeline;
  return Dimension::kUnknown;
}

}  // namespace lockstep
