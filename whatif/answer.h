#pragma once

#include <string>
#include <vector>

#include "whatif/network/validation.h"
#include "whatif/question.h"

namespace lockstep::whatif {

struct Answer {
  Nanos measured{}, replayed{};
  Prediction predicted;  // with its paths
  std::vector<SweepRow> sweep;
  std::vector<std::string> changes, assumptions, warnings;

  [[nodiscard]] double error() const { return ratio(replayed - measured, measured); }
};

Answer answer(const Study& study, Interpretation asked, int threads);

// What `lockstep whatif` prints, but for the warnings of the first.
std::string render_text(const Answer& answer, const Study& study, std::string_view run);
std::string render_json(const Answer& answer, const Study& study, std::string_view run);

// What `lockstep network` prints.
std::string render_text(const Network& network, const Validation& validation);
std::string render_json(const Network& network, const Validation& validation);

}  // namespace lockstep::whatif
