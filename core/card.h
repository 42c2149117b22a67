#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

struct CardField {
  std::string key;  // the path from the top: "workload.data.batch_size", "metric_source.traces[0]"
  std::string value;

  bool operator==(const CardField&) const = default;
  void serialize(auto& archive) { archive(key, value); }
};

// A workload card, flattened to its scalars in the order of the file. Unknown keys are kept like any other,
// and anonymizing, storing or comparing cards needs no schema. Lookups ignore case.
struct Card {
  std::vector<CardField> fields;

  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;

  void serialize(auto& archive) { archive(fields); }
};

}  // namespace lockstep
