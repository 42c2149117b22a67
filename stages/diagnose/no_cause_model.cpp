// Takes the place of cause_model.cpp under -DLOCKSTEP_XGBOOST=OFF.
#include "core/error.h"
#include "stages/diagnose/cause_model.h"

namespace lockstep::diagnose {
namespace {

[[noreturn]] void refuse() {
  throw Error(
      "a cause model needs XGBoost, and this Lockstep was built without it. Build it with "
      "-DLOCKSTEP_XGBOOST=ON, or let the rules judge, without --model.");
}

}  // namespace

void CauseModel::check_available() { refuse(); }
CauseModel CauseModel::fit(std::span<const LabelledRank> /*examples*/) { refuse(); }
CauseModel CauseModel::parse(const std::string& /*json*/) { refuse(); }
std::string CauseModel::json() const { refuse(); }
std::vector<Opinion> CauseModel::judge(std::span<const RankFeatures> /*ranks*/) const { refuse(); }

}  // namespace lockstep::diagnose
