#pragma once

#include <array>

#include "core/ids.h"

namespace lockstep {

// How a rank differs from its peers, for the learned cause model. All are ratios, so that a job gives the
// same values on hardware of any speed. docs/cause-model.md defines each.
struct RankFeatures {
  TraceRank rank;
  float work = 0;
  float compute = 0;
  float loading = 0;
  float idle = 0;
  float late_work = 0;
  float significance = 0;
  float spread = 0;
  float persistence = 0;
  float peak = 0;
  float second_peak = 0;
  float peak_compute = 0;
  float peak_loading = 0;
  float pauses = 0;
  float others_pauses = 0;
  float load = 0;
  float kernel_slowdown = 0;
  float blame = 0;

  void serialize(auto& archive);
};

struct Feature {
  const char* name;
  float RankFeatures::* value;
};

// In the order of a model's inputs. A model names them, and is refused if they differ.
constexpr std::array kFeatures{
    Feature{"work", &RankFeatures::work},
    Feature{"compute", &RankFeatures::compute},
    Feature{"loading", &RankFeatures::loading},
    Feature{"idle", &RankFeatures::idle},
    Feature{"late_work", &RankFeatures::late_work},
    Feature{"significance", &RankFeatures::significance},
    Feature{"spread", &RankFeatures::spread},
    Feature{"persistence", &RankFeatures::persistence},
    Feature{"peak", &RankFeatures::peak},
    Feature{"second_peak", &RankFeatures::second_peak},
    Feature{"peak_compute", &RankFeatures::peak_compute},
    Feature{"peak_loading", &RankFeatures::peak_loading},
    Feature{"pauses", &RankFeatures::pauses},
    Feature{"others_pauses", &RankFeatures::others_pauses},
    Feature{"load", &RankFeatures::load},
    Feature{"kernel_slowdown", &RankFeatures::kernel_slowdown},
    Feature{"blame", &RankFeatures::blame},
};

void RankFeatures::serialize(auto& archive) {
  archive(rank);
  for (const Feature& feature : kFeatures) archive(this->*feature.value);
}

}  // namespace lockstep
