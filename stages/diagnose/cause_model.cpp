#include "stages/diagnose/cause_model.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/algorithms.h"
#include "core/formats.h"
#include "stages/diagnose/xgboost_library.h"

namespace lockstep::diagnose {
namespace {

using Handle = std::unique_ptr<void, int (*)(void*)>;

constexpr size_t kClasses = spellings(Ailment{}).size();
constexpr int kRounds = 60;

constexpr std::string_view kRemedy = "Make one with `lockstep train`.";

// Raise formats::kCauseModel when a feature or a class is added, or changes its meaning.
std::string schema() {
  return fmt::format("{}; {}; {}", formats::kCauseModel.version,
                     fmt::join(project(kFeatures, &Feature::name), " "),
                     fmt::join(spellings(Ailment{}), " "));
}

void check(int status) {
  if (status == 0) return;
  const std::string_view message = LOCKSTEP_XGBOOST(XGBGetLastError)();
  throw Error(fmt::format("XGBoost failed: {}", message.substr(0, message.find('\n'))));
}

Handle make_matrix(std::span<const RankFeatures> ranks) {
  std::vector<float> values;
  for (const RankFeatures& rank : ranks) {
    for (const Feature& feature : kFeatures) values.push_back(rank.*feature.value);
  }
  DMatrixHandle matrix = nullptr;
  check(LOCKSTEP_XGBOOST(XGDMatrixCreateFromMat_omp)(values.data(), ranks.size(), kFeatures.size(), NAN,
                                                     &matrix, /*nthread=*/1));
  return {matrix, LOCKSTEP_XGBOOST(XGDMatrixFree)};
}

// One thread, since our own threads are already on every core, and sums then have one order.
Handle make_booster(std::span<const DMatrixHandle> training) {
  BoosterHandle created = nullptr;
  check(LOCKSTEP_XGBOOST(XGBoosterCreate)(training.data(), training.size(), &created));
  Handle booster(created, LOCKSTEP_XGBOOST(XGBoosterFree));
  check(LOCKSTEP_XGBOOST(XGBoosterSetParam)(created, "nthread", "1"));
  check(LOCKSTEP_XGBOOST(XGBoosterSetParam)(created, "verbosity", "0"));
  return booster;
}

// XGBoost follows a file's indices without checking them, so a damaged model has to be caught before it is
// loaded.
bool is_sound(const nlohmann::json& tree) {
  const auto nodes = std::stoll(tree.at("tree_param").at("num_nodes").get<std::string>());
  for (int64_t node = 0; node < nodes; ++node) {
    const auto number = [&](const char* list) { return tree.at(list).at(node).get<int64_t>(); };
    const auto is_below = [&](int64_t child) {
      return child > node && child < nodes && tree.at("parents").at(child) == node;
    };
    const bool is_leaf = number("left_children") == -1 && number("right_children") == -1;
    const bool splits = is_below(number("left_children")) && is_below(number("right_children")) &&
                        static_cast<size_t>(number("split_indices")) < kFeatures.size();
    if ((!is_leaf && !splits) || number("split_type") != 0) return false;
  }
  return nodes > 0;
}

void validate(const std::string& json) {
  std::string stated;
  bool sound = false;
  try {
    const nlohmann::json learner = nlohmann::json::parse(json).at("learner");
    stated = learner.at("attributes").at(CauseModel::kMark);
    const nlohmann::json& model = learner.at("gradient_booster").at("model");
    const nlohmann::json& trees = model.at("trees");
    sound = std::ranges::all_of(trees, is_sound) && model.at("tree_info").size() == trees.size() &&
            learner.at("learner_model_param").at("num_class") == std::to_string(kClasses) &&
            std::ranges::all_of(model.at("tree_info"),
                                [](const nlohmann::json& group) { return group.get<size_t>() < kClasses; });
    for (size_t i = 0; sound && i < trees.size(); ++i) sound = trees[i].at("id") == i;
  } catch (const std::exception&) {
    formats::kCauseModel.refuse_newer(stated);
    throw Error(fmt::format("not a cause model, or cut short. {}", kRemedy));
  }
  formats::kCauseModel.refuse_newer(stated);
  if (stated != schema())
    throw Error(fmt::format("a cause model of another version, whose features differ. {}", kRemedy));
  if (!sound) throw Error(fmt::format("a cause model whose trees are damaged. {}", kRemedy));
}

}  // namespace

void CauseModel::check_available() { find_in_xgboost("XGBoosterCreate"); }

CauseModel CauseModel::fit(std::span<const LabelledRank> examples) {
  const Handle matrix = make_matrix(project(examples, &LabelledRank::features));
  const std::vector<float> labels =
      project(examples, [](const LabelledRank& one) { return static_cast<float>(one.ailment); });
  check(LOCKSTEP_XGBOOST(XGDMatrixSetFloatInfo)(matrix.get(), "label", labels.data(), labels.size()));

  Handle booster = make_booster(std::array{matrix.get()});
  // Shallow trees and small leaves: a site has thousands of healthy ranks, and a handful of each fault.
  const std::vector<std::pair<const char*, std::string>> settings{{"objective", "multi:softprob"},
                                                                  {"num_class", std::to_string(kClasses)},
                                                                  {"tree_method", "exact"},
                                                                  {"max_depth", "4"},
                                                                  {"eta", "0.3"},
                                                                  {"min_child_weight", "0.1"},
                                                                  {"max_delta_step", "2"}};
  for (const auto& [name, value] : settings)
    check(LOCKSTEP_XGBOOST(XGBoosterSetParam)(booster.get(), name, value.c_str()));
  for (int round = 0; round < kRounds; ++round)
    check(LOCKSTEP_XGBOOST(XGBoosterUpdateOneIter)(booster.get(), round, matrix.get()));

  std::vector<const char*> names = project(kFeatures, &Feature::name);
  check(LOCKSTEP_XGBOOST(XGBoosterSetStrFeatureInfo)(booster.get(), "feature_name", names.data(),
                                                     names.size()));
  check(LOCKSTEP_XGBOOST(XGBoosterSetAttr)(booster.get(), kMark, schema().c_str()));
  return CauseModel(std::move(booster));
}

CauseModel CauseModel::parse(const std::string& json) {
  validate(json);
  // XGBoost tells its formats apart by their first two bytes, so a reformatted file is made compact again.
  const std::string compact = nlohmann::json::parse(json).dump();
  Handle booster = make_booster({});
  check(LOCKSTEP_XGBOOST(XGBoosterLoadModelFromBuffer)(booster.get(), compact.data(), compact.size()));
  return CauseModel(std::move(booster));
}

std::string CauseModel::json() const {
  bst_ulong length = 0;
  const char* text = nullptr;
  check(
      LOCKSTEP_XGBOOST(XGBoosterSaveModelToBuffer)(booster_.get(), R"({"format": "json"})", &length, &text));
  return {text, length};
}

std::vector<Opinion> CauseModel::judge(std::span<const RankFeatures> ranks) const {
  if (ranks.empty()) return {};
  static std::mutex mutex;  // a booster caches by matrix
  const std::scoped_lock lock(mutex);
  const Handle matrix = make_matrix(ranks);
  const char* request =
      R"({"type": 0, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": true})";
  const bst_ulong* shape = nullptr;
  bst_ulong dimensions = 0;
  const float* probabilities = nullptr;
  check(LOCKSTEP_XGBOOST(XGBoosterPredictFromDMatrix)(booster_.get(), matrix.get(), request, &shape,
                                                      &dimensions, &probabilities));
  if (dimensions != 2 || shape[1] != kClasses)
    throw Error(fmt::format("the cause model gives no probabilities. {}", kRemedy));

  std::vector<Opinion> opinions;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const std::span<const float> row(probabilities + (i * kClasses), kClasses);
    const auto likeliest = std::ranges::max_element(row);
    opinions.push_back({static_cast<Ailment>(likeliest - row.begin()), *likeliest});
  }
  return opinions;
}

}  // namespace lockstep::diagnose
