// A transformer served as vLLM does it. A step is one iteration of the engine.

#include <cmath>

#include "simulate/dice.h"
#include "simulate/program.h"

namespace lockstep::simulate {
namespace {

using namespace std::chrono_literals;
namespace op = operators;

constexpr Nanos kScheduling = 60us;
constexpr Nanos kPreparation = 40us;
constexpr Nanos kPreparationPerRequest = 500ns;
constexpr double kContextTokens = 1500;
constexpr double kVocabulary = 32768;
constexpr int kMostRequests = 128;

struct Batch {
  bool prefill = false;
  double requests = 0;
  double tokens = 0;
};

// Each replica has a load of its own, around which its batches wander.
Batch draw_batch(const Job& job, int replica, Step step) {
  const Dice of_replica = Dice(job.seed).of(Topic::kRequests, replica);
  const Dice of_step = of_replica.of(step.value);
  const double load = 0.25 + 0.75 * of_replica.uniform();
  const double wander = 0.6 + 0.3 * of_replica.of(step.value / 8, 0).uniform() + 0.1 * of_step.uniform();
  const auto requests = static_cast<unsigned>(kMostRequests * load * wander);
  if (of_step.of(1).uniform() < 0.25 * load) {
    const double prompt = std::floor(job.tokens * (0.05 + 0.95 * of_step.of(2).uniform()));
    return {.prefill = true, .requests = 1.0 * requests, .tokens = requests + prompt};
  }
  // Graphs are captured for a few sizes of batch, and a batch is padded to the next.
  return {.requests = 1.0 * requests, .tokens = 1.0 * ((requests + 7) & ~7U)};
}

void run_layers(ProgramBuilder& builder, const Job& job, const Batch& batch) {
  const double hidden = hidden_size(job);
  const double shard = hidden / job.tensor;
  const Operator& matmul = batch.prefill ? op::kMatmul : op::kSkinnyMatmul;
  const Work rows{.bytes = 4 * batch.tokens * hidden, .blocks = batch.tokens};
  const auto elements = static_cast<int64_t>(batch.tokens * hidden);
  const Call reduce{Verb::kCustomAllReduce, Axis::kTensor, elements, elements};

  builder.kernel(op::kEmbedding, rows);
  for (int layer = 0; layer < job.layers; ++layer) {
    builder.kernel(op::kRmsNorm, rows);
    builder.kernel(matmul, Work::matmul(batch.tokens, hidden, 3 * shard));
    if (batch.prefill) {
      builder.kernel(op::kAttention, {.flops = 2 * batch.tokens * batch.tokens * shard,
                                      .blocks = std::ceil(batch.tokens / 128) * shard / 128});
    } else {
      // The time follows the true batch and the grid the padded one.
      builder.kernel(op::kPagedAttention, {.bytes = batch.requests * kContextTokens * shard / 2,
                                           .blocks = batch.tokens * shard / 128});
    }
    builder.kernel(matmul, Work::matmul(batch.tokens, shard, hidden));
    builder.call(reduce);
    builder.kernel(op::kRmsNorm, rows);
    builder.kernel(matmul, Work::matmul(batch.tokens, hidden, 7 * shard));
    builder.kernel(op::kSilu, {.bytes = 21 * batch.tokens * shard, .blocks = batch.tokens});
    builder.kernel(matmul, Work::matmul(batch.tokens, 3.5 * shard, hidden));
    builder.call(reduce);
  }
}

void sample(ProgramBuilder& builder, const Job& job, const Batch& batch) {
  const double shard = std::floor(kVocabulary / job.tensor);
  const auto logits = static_cast<int64_t>(batch.requests * shard);
  builder.kernel(op::kSkinnyMatmul, Work::matmul(batch.requests, hidden_size(job), shard));
  builder.call({Verb::kAllGather, Axis::kTensor, logits, logits * job.tensor});
  builder.kernel(op::kSample, {.bytes = 4 * batch.requests * kVocabulary, .blocks = batch.requests});
  builder.synchronize(op::kCopyToHost);
}

}  // namespace

Program serving_program(const Layout& layout, Steps steps, Rank rank) {
  ProgramBuilder builder(layout, rank);
  for (Step step = steps.first; step < steps.end; ++step.value) {
    const Batch batch = draw_batch(layout.job(), layout.place(rank).replica, step);
    builder.begin_step(step);
    builder.work(op::kUntraced, kScheduling);
    builder.work(op::kPrepareInputs, kPreparation + scaled(kPreparationPerRequest, batch.requests));
    if (!batch.prefill) builder.begin_graph();
    run_layers(builder, layout.job(), batch);
    builder.end_graph();
    sample(builder, layout.job(), batch);
  }
  return std::move(builder).finish();
}

}  // namespace lockstep::simulate
