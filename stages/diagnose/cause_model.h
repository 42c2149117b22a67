#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/features.h"
#include "stages/diagnose/symptoms.h"

// Gradient-boosted trees that say what is wrong with a rank from its features. This is the only user of
// XGBoost.
namespace lockstep::diagnose {

struct LabelledRank {
  RankFeatures features;
  Ailment ailment = Ailment::kNone;
};

struct Opinion {
  Ailment ailment = Ailment::kNone;
  double probability = 0;
};

class CauseModel {
 public:
  // The attribute that names a model's features and classes.
  static constexpr const char* kMark = "lockstep_schema";

  // Throws Error if XGBoost was left out of the build, or is not on this node. So do the next two.
  static void check_available();
  // The same examples in the same order give the same model.
  static CauseModel fit(std::span<const LabelledRank> examples);
  // Throws Error, without a file's name, unless `json` is a model of this version's features.
  static CauseModel parse(const std::string& json);

  // XGBoost's own JSON format, which its other bindings read too.
  [[nodiscard]] std::string json() const;
  // The likeliest ailment of each rank. Any thread may call it.
  [[nodiscard]] std::vector<Opinion> judge(std::span<const RankFeatures> ranks) const;

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;
  explicit CauseModel(Handle booster) : booster_(std::move(booster)) {}

  Handle booster_;
};

}  // namespace lockstep::diagnose
