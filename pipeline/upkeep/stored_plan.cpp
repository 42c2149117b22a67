#include "pipeline/upkeep/stored_plan.h"

#include "core/algorithms.h"
#include "core/formats.h"
#include "core/messages.h"

namespace lockstep::pipeline {
namespace {

// Raise formats::kPlan when any type within it changes its `serialize`.
struct Plan {
  Manifest manifest;

  // A RunResult gains fields too often to be part of it.
  void serialize(auto& archive) {
    const auto traces = [&archive](Manifest& capture) {
      archive(capture.run.world_size, capture.run.device, capture.roster, capture.ranks, capture.profiler);
    };
    traces(manifest);
    uint64_t others = manifest.other_captures.size();
    archive(others, manifest.records, manifest.serving, manifest.logged_traffic);
    manifest.other_captures.resize(others);
    for (Manifest& capture : manifest.other_captures) traces(capture);
  }
};

void for_each_source(auto& manifest, const auto& visit) {
  const auto traces = [&visit](auto& capture) {
    for (auto& rank : capture.ranks) {
      for (auto& window : rank.captures) visit(window.source);
    }
  };
  traces(manifest);
  for (auto& capture : manifest.other_captures) traces(capture);
  for (auto& dump : manifest.records.dumps) visit(dump.source);
}

}  // namespace

std::vector<uint8_t> encode_plan(Manifest manifest) {
  for_each_source(manifest, [](ShardSource& source) { source.path.clear(); });
  const std::string bytes = encode(Plan{std::move(manifest)});
  std::vector<uint8_t> plan(bytes.begin(), bytes.end());
  plan.push_back(formats::kPlan.version);
  return plan;
}

std::optional<Manifest> decode_plan(std::span<const uint8_t> plan, const RunResult& stored) {
  if (plan.empty() || plan.back() != formats::kPlan.version) return std::nullopt;
  Manifest manifest = decode<Plan>({plan.begin(), plan.end() - 1}).manifest;
  copy_planned_fields(stored, manifest.run);
  manifest.run.status = stored.status;
  manifest.run.problems = stored.problems;
  return manifest;
}

void copy_planned_fields(const RunResult& from, RunResult& to) {
  const auto fields = [](auto& run) {
    return std::tie(run.name, run.location, run.archived, run.ranks_read, run.device, run.job_id,
                    run.captured_at, run.card, run.inputs, run.artifacts);
  };
  fields(to) = fields(from);
}

std::vector<std::string> shards_of(const Manifest& manifest) {
  std::vector<std::string> shards;
  for_each_source(manifest, [&shards](const ShardSource& source) { shards.push_back(source.shard); });
  return shards;
}

}  // namespace lockstep::pipeline
