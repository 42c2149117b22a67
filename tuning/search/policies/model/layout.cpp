#include "tuning/search/policies/model/layout.h"

#include <cmath>

#include "core/algorithms.h"
#include "core/spellings.h"
#include "core/statistics.h"
#include "core/text.h"

namespace lockstep::search {
namespace {

// "tensor" for "tensor_model_parallel_size".
std::string gist_of(std::string_view key) {
  std::string gist;
  for (const std::string& word : words_of(key)) {
    if (!is_one_of(word, {"size", "degree", "parallel", "parallelism", "model", "use", "enable", "train"}))
      gist += word;
  }
  return gist;
}

Role role_named(std::string_view gist) {
  if (is_one_of(gist, {"tp", "tensor"})) return Role::kTensor;
  if (is_one_of(gist, {"dp", "data", "dpshard", "datashard", "dpreplicate", "datareplicate"}))
    return Role::kData;
  if (is_one_of(gist, {"pp", "pipeline"})) return Role::kPipeline;
  if (is_one_of(gist, {"ep", "expert"})) return Role::kExpert;
  if (is_one_of(gist, {"cp", "context"})) return Role::kContext;
  if (is_one_of(gist, {"mbs", "microbatch", "microbatchpergpu", "perdevicebatch"})) return Role::kMicroBatch;
  if (is_one_of(gist, {"ac", "recompute", "recomputeactivations", "recomputegranularity", "checkpointing"}) ||
      starts_with_any(gist, {"activationcheckpoint", "gradientcheckpoint"}))
    return Role::kRecompute;
  if (is_one_of(gist, {"zero", "zerostage", "distributedoptimizer"})) return Role::kSharding;
  if (is_one_of(gist, {"overlap", "overlapcomm", "overlapgradreduce"})) return Role::kOverlap;
  return contains(gist, "bucket") ? Role::kBucket : Role::kUnknown;
}

std::optional<double> recomputed_share(const Value& value) {
  const std::string word = lowercase(text_of(value));
  if (is_one_of(word, {"false", "0", "none", "off"})) return 0;
  if (is_one_of(word, {"true", "1", "full", "on"})) return 1;
  return word == "selective" ? std::optional(0.3) : std::nullopt;
}

bool suits(Role role, const Value& value) {
  constexpr double kLargestDegree = 1e9;
  const double number = number_of(value).value_or(-1);
  switch (role) {
    case Role::kRecompute: return recomputed_share(value).has_value();
    case Role::kSharding: return number >= 0 && number <= 3;
    case Role::kOverlap: return number == 0 || number == 1;
    default: return number >= 1 && number <= kLargestDegree;
  }
}

void set(Layout& layout, Role role, const Value& value) {
  const double number = number_of(value).value_or(0);
  switch (role) {
    case Role::kTensor: layout.tensor = number; break;
    case Role::kData: layout.data *= number; break;
    case Role::kPipeline: layout.pipeline = number; break;
    case Role::kExpert: layout.expert = number; break;
    case Role::kContext: layout.context = number; break;
    case Role::kMicroBatch: layout.micro_batch = number; break;
    case Role::kRecompute: layout.recompute = recomputed_share(value).value_or(0); break;
    case Role::kSharding: layout.sharding = number; break;
    case Role::kOverlap: layout.overlap = number; break;
    case Role::kBucket:
    case Role::kUnknown: break;
  }
}

// The share of its data that a member of a ring sends.
double ring(double members) { return 1 - (1 / members); }

// Compute is about 1 / devices. Data and idle time do not follow it, and are left in units of their own.
Parts scaling_of(const Layout& layout, double global_batch) {
  constexpr double kLargestHost = 8;
  const double work = 1 / layout.devices();
  const double micro_batches = global_batch / (layout.data * layout.micro_batch);
  const double passes = 1 + (layout.recompute / 3);
  const double compute = work * passes * (1 + (0.03 * layout.tensor / layout.micro_batch));
  const double tensor = work * passes * 0.04 * (layout.tensor - 1) * (layout.tensor > kLargestHost ? 4 : 1);
  const double gathers = layout.sharding == 3 ? 1 + micro_batches : 1;
  return {compute,
          tensor,
          ring(layout.data) * gathers * (1 - (0.6 * layout.overlap)) / (layout.tensor * layout.pipeline),
          work * 0.005 * (layout.pipeline - 1),
          work * 0.2 * ring(layout.expert),
          work * 0.03 * (layout.context - 1),
          (compute + tensor) * (layout.pipeline - 1) / micro_batches,
          micro_batches / layout.pipeline};
}

// Makes `part` this share of compute in the typical layout that has it.
void calibrate(std::vector<Parts>& all, Part part, double share) {
  std::vector<double> shares;
  for (const Parts& parts : all) {
    if (parts[index_of(part)] > 0) shares.push_back(parts[index_of(part)] / parts[index_of(Part::kCompute)]);
  }
  if (shares.empty()) return;
  const double factor = share / median(std::move(shares));
  for (Parts& parts : all) parts[index_of(part)] *= factor;
}

}  // namespace

Role role_of(const Parameter& parameter) {
  const Role role = role_named(gist_of(parameter.key));
  const auto is_suited = [role](const Value& choice) { return suits(role, choice); };
  return std::ranges::all_of(parameter.choices, is_suited) ? role : Role::kUnknown;
}

// With Adam in mixed precision, a weight takes 2 bytes, its gradient 2, and the optimizer 12.
double Layout::weight_memory() const {
  const auto kept_at = [this](double stage) { return sharding >= stage ? 1 / data : 1; };
  const double bytes = (12 * kept_at(1)) + (2 * kept_at(2)) + (2 * kept_at(3));
  return bytes * (0.2 + (0.8 / expert)) / (tensor * pipeline);
}

// A first stage has 1 / pipeline of the layers, but as many micro-batches in flight as there are stages.
double Layout::activation_memory() const {
  return micro_batch * std::pow(0.12, std::sqrt(recompute)) / (tensor * context);
}

std::vector<Layout> layouts_of(const std::vector<Config>& configs, const Space& space) {
  const std::vector<Role> roles = project(space.parameters, role_of);
  std::vector<Layout> layouts = project(configs, [&](const Config& config) {
    Layout layout;
    for (size_t key = 0; key < roles.size(); ++key)
      set(layout, roles[key], space.parameters[key].choices[config[key]]);
    return layout;
  });
  // Without a key for them, replicas fill the devices that are left.
  if (std::ranges::count(roles, Role::kData) == 0) {
    const double devices = std::ranges::max(project(layouts, &Layout::devices));
    for (Layout& layout : layouts) layout.data = devices / layout.devices();
  }
  return layouts;
}

std::vector<Parts> expected_parts(const std::vector<Layout>& layouts) {
  // The least that every layout can split up.
  const double global_batch =
      std::ranges::max(project(layouts, [](const Layout& one) { return one.data * one.micro_batch; }));
  std::vector<Parts> all = project(layouts, [&](const Layout& one) { return scaling_of(one, global_batch); });
  calibrate(all, Part::kData, 0.08);
  calibrate(all, Part::kIdle, 0.02);
  return all;
}

}  // namespace lockstep::search
