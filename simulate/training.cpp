// A transformer trained as Megatron-LM does it.

#include <algorithm>
#include <numeric>

#include "simulate/dice.h"
#include "simulate/program.h"

namespace lockstep::simulate {
namespace {

using namespace std::chrono_literals;
namespace op = operators;

constexpr Nanos kPrefetchedBatch = 250us;
constexpr Nanos kStepBookkeeping = 300us;
constexpr double kSequenceLength = 4096;
// How far an expert's load strays from the mean: for a whole step, and again in each microbatch.
constexpr double kRoutingDeviation = 0.12;

// The tokens that one rank exchanges with each member of its expert group.
struct Routing {
  std::vector<int> sent, received;
};

class Trainer {
 public:
  Trainer(const Layout& layout, const Conditions& conditions, Rank rank)
      : layout_(layout),
        job_(layout.job()),
        conditions_(conditions),
        rank_(rank),
        place_(layout.place(rank)),
        hidden_(hidden_size(job_)),
        // A few layers stand for the dozens of a real stage, so the vocabulary shrinks with them. The loss
        // then adds about 4% to the last stage.
        vocabulary_shard_(hidden_ * job_.layers / 2 / job_.tensor),
        builder_(layout, rank) {}

  Program build() && {
    for (step_ = conditions_.steps().first; step_ < conditions_.steps().end; ++step_.value) {
      tokens_ = tokens_of(rank_);
      mlp_shard_ = 4 * hidden_ * conditions_.at(rank_, step_).mlp_width / job_.tensor;
      builder_.begin_step(step_);
      builder_.load(kPrefetchedBatch);
      if (job_.schedule == Schedule::kGPipe)
        run_microbatches(job_.microbatches);
      else
        run_microbatches(std::min(job_.pipeline - 1 - place_.stage, job_.microbatches));
      update_weights();
    }
    return std::move(builder_).finish();
  }

 private:
  enum class Side { kPrevious = -1, kNext = 1 };
  enum class Traffic { kSend, kReceive, kBoth };

  // Runs `warm_up` forward passes, then alternates, then runs the backward passes that remain.
  void run_microbatches(int warm_up) {
    const int steady = job_.microbatches - warm_up;
    for (int microbatch = 0; microbatch < warm_up; ++microbatch) {
      exchange(Side::kPrevious, Traffic::kReceive);
      forward(microbatch);
      exchange(Side::kNext, Traffic::kSend);
    }
    if (steady > 0) exchange(Side::kPrevious, Traffic::kReceive);
    for (int microbatch = 0; microbatch < steady; ++microbatch) {
      forward(warm_up + microbatch);
      exchange(Side::kNext, Traffic::kBoth);
      backward(microbatch);
      exchange(Side::kPrevious, microbatch + 1 < steady ? Traffic::kBoth : Traffic::kSend);
    }
    for (int microbatch = steady; microbatch < job_.microbatches; ++microbatch) {
      exchange(Side::kNext, Traffic::kReceive);
      backward(microbatch);
      exchange(Side::kPrevious, Traffic::kSend);
    }
  }

  void exchange(Side side, Traffic traffic) {
    const int stage = place_.stage + static_cast<int>(side);
    if (stage < 0 || stage >= job_.pipeline) return;
    const Rank peer = layout_.rank_at({place_.shard, stage, place_.replica});
    const auto elements = static_cast<int64_t>(tokens_ * hidden_ / job_.tensor);
    const auto message = [&](Verb verb) {
      return Call{verb, Axis::kPipeline, elements, elements, Element::kBFloat16, peer};
    };

    std::vector<Verb> verbs;
    if (traffic != Traffic::kReceive) verbs.push_back(Verb::kSend);
    if (traffic != Traffic::kSend) verbs.push_back(Verb::kReceive);
    if (job_.coalesced) {
      for (const Verb verb : verbs) builder_.enqueue(message(verb));
      builder_.call(message(Verb::kCoalesced));
      builder_.synchronize(op::kUntraced);  // Megatron does, after each batch
      return;
    }
    // A pair shares a stream, so two neighbours that both sent first would wait for ever.
    if (place_.stage % 2 == 1) std::ranges::reverse(verbs);
    for (const Verb verb : verbs) builder_.call(message(verb));
  }

  void forward(int microbatch) {
    if (is_first_stage()) {
      builder_.kernel(op::kEmbedding, activations());
      reduce_activations();
    }
    for (int layer = 0; layer < job_.layers; ++layer) {
      builder_.kernel(op::kNorm, activations());
      builder_.kernel(op::kMatmul, Work::matmul(tokens_, hidden_, 3 * head_shard()));
      builder_.kernel(op::kAttention, attention(1));
      builder_.kernel(op::kMatmul, Work::matmul(tokens_, head_shard(), hidden_));
      reduce_activations();
      builder_.kernel(op::kNorm, activations());
      if (has_experts()) {
        builder_.kernel(op::kRoute, activations());
        builder_.synchronize(op::kCopyToHost);  // the host needs the sizes of the splits
      }
      on_experts(microbatch, layer, [&](double tokens) {
        builder_.kernel(op::kMatmul, Work::matmul(tokens, hidden_, mlp_shard_));
        builder_.kernel(op::kGelu, Work::elementwise(tokens * mlp_shard_));
        builder_.kernel(op::kMatmul, Work::matmul(tokens, mlp_shard_, hidden_));
      });
      reduce_activations();
    }
    if (is_last_stage()) {
      builder_.kernel(op::kMatmul, Work::matmul(tokens_, hidden_, vocabulary_shard_));
      builder_.kernel(op::kLoss, Work::elementwise(tokens_ * vocabulary_shard_));
      builder_.call(all_reduce(Axis::kTensor, tokens_, Element::kFloat));
    }
  }

  void backward(int microbatch) {
    const bool reduces = job_.overlap && microbatch == job_.microbatches - 1;
    builder_.set_backward(true);
    if (is_last_stage()) {
      builder_.kernel(op::kLossBackward, Work::elementwise(tokens_ * vocabulary_shard_));
      matmul_backward(tokens_, hidden_, vocabulary_shard_);
    }
    for (int layer = job_.layers - 1; layer >= 0; --layer) {
      on_experts(microbatch, layer, [&](double tokens) {
        matmul_backward(tokens, mlp_shard_, hidden_);
        builder_.kernel(op::kGeluBackward, Work::elementwise(tokens * mlp_shard_));
        matmul_backward(tokens, hidden_, mlp_shard_);
      });
      reduce_activations();
      builder_.kernel(op::kNormBackward, activations());
      if (reduces) start_bucket(mlp_axis(), mlp_weights());
      matmul_backward(tokens_, head_shard(), hidden_);
      builder_.kernel(op::kAttentionBackward, attention(2.5));
      matmul_backward(tokens_, hidden_, 3 * head_shard());
      reduce_activations();
      builder_.kernel(op::kNormBackward, activations());
      if (reduces && layer > 0) start_bucket(Axis::kData, attention_weights());
    }
    if (is_first_stage()) builder_.kernel(op::kEmbeddingBackward, activations());
    if (reduces) start_bucket(Axis::kData, attention_weights() + vocabulary_weights());
    builder_.set_backward(false);
  }

  void update_weights() {
    const double dense = job_.layers * attention_weights() + vocabulary_weights();
    const double mlp = job_.layers * mlp_weights();
    if (!job_.overlap) {
      start_bucket(Axis::kData, has_experts() ? dense : dense + mlp);
      if (has_experts()) start_bucket(Axis::kExpertData, mlp);
    }
    for (const int bucket : buckets_) builder_.wait(bucket);
    buckets_.clear();

    builder_.kernel(op::kGradientNorm, Work::elementwise((dense + mlp) / 2));
    builder_.call(all_reduce(Axis::kModel, 1, Element::kFloat));
    if (is_last_stage()) builder_.call(all_reduce(Axis::kData, 2, Element::kFloat));  // the loss, for the log
    builder_.synchronize(op::kReadScalar);
    // Nothing waits for this kernel, so it runs on into the host's next step.
    builder_.kernel(op::kAdam, Work::elementwise(4 * (dense + mlp)));
    builder_.work(op::kUntraced, kStepBookkeeping);
  }

  // Runs `compute` on this rank's tokens or, with experts, on those that are routed here.
  void on_experts(int microbatch, int layer, const auto& compute) {
    if (!has_experts()) return compute(tokens_);
    const auto [sent, received] = route(microbatch, layer);
    all_to_all(sent, received);
    compute(total(received));
    all_to_all(received, sent);
  }

  [[nodiscard]] Routing route(int microbatch, int layer) const {
    const Dice dice = Dice(job_.seed).of(Topic::kRouting, step_.value, place_.stage, layer);
    std::vector<double> appeal(job_.expert);
    for (int expert = 0; expert < job_.expert; ++expert)
      appeal[expert] =
          1 + kRoutingDeviation *
                  (dice.of(expert).bell() + dice.of(expert, microbatch, place_.replica / job_.expert).bell());
    const double all = std::accumulate(appeal.begin(), appeal.end(), 0.0);

    Routing routing;
    const std::vector<Rank>& members = layout_.group(rank_, Axis::kExpert).members;
    for (int member = 0; member < job_.expert; ++member) {
      routing.sent.push_back(static_cast<int>(tokens_ * appeal[member] / all));
      routing.received.push_back(
          static_cast<int>(tokens_of(members[member]) * appeal[place_.replica % job_.expert] / all));
    }
    return routing;
  }

  void all_to_all(const std::vector<int>& rows_in, const std::vector<int>& rows_out) {
    builder_.call({.verb = Verb::kAllToAll,
                   .axis = Axis::kExpert,
                   .elements_in = static_cast<int64_t>(total(rows_in) * hidden_),
                   .elements_out = static_cast<int64_t>(total(rows_out) * hidden_),
                   .rows_in = rows_in,
                   .rows_out = rows_out});
  }

  void matmul_backward(double rows, double inner, double columns) {
    builder_.kernel(op::kMatmulInputGradient, Work::matmul(rows, columns, inner));
    builder_.kernel(op::kMatmulWeightGradient, Work::matmul(inner, rows, columns));
  }

  void reduce_activations() { builder_.call(all_reduce(Axis::kTensor, tokens_ * hidden_)); }
  void start_bucket(Axis axis, double weights) {
    buckets_.push_back(builder_.start(all_reduce(axis, weights)));
  }

  static Call all_reduce(Axis axis, double elements, Element element = Element::kBFloat16) {
    return {Verb::kAllReduce, axis, static_cast<int64_t>(elements), static_cast<int64_t>(elements), element};
  }
  static double total(const std::vector<int>& rows) { return std::accumulate(rows.begin(), rows.end(), 0.0); }

  [[nodiscard]] double tokens_of(Rank rank) const {
    return std::floor(job_.tokens * conditions_.at(rank, step_).tokens);
  }
  [[nodiscard]] Work activations() const { return Work::elementwise(tokens_ * hidden_); }
  [[nodiscard]] Work attention(double passes) const {
    return {.flops = passes * 4 * tokens_ * kSequenceLength * head_shard(),
            .blocks = std::ceil(tokens_ / 128) * head_shard() / 128};
  }
  [[nodiscard]] double head_shard() const { return hidden_ / job_.tensor; }
  [[nodiscard]] double attention_weights() const { return 4 * hidden_ * head_shard(); }
  [[nodiscard]] double mlp_weights() const { return 2 * hidden_ * mlp_shard_; }
  [[nodiscard]] double vocabulary_weights() const {
    return ((is_first_stage() ? 1 : 0) + (is_last_stage() ? 1 : 0)) * hidden_ * vocabulary_shard_;
  }
  [[nodiscard]] Axis mlp_axis() const { return has_experts() ? Axis::kExpertData : Axis::kData; }
  [[nodiscard]] bool has_experts() const { return job_.expert > 1; }
  [[nodiscard]] bool is_first_stage() const { return place_.stage == 0; }
  [[nodiscard]] bool is_last_stage() const { return place_.stage == job_.pipeline - 1; }

  const Layout& layout_;
  const Job& job_;
  const Conditions& conditions_;
  Rank rank_;
  Place place_;
  double hidden_;
  double vocabulary_shard_;
  ProgramBuilder builder_;

  Step step_;
  double tokens_ = 0;
  double mlp_shard_ = 0;
  std::vector<int> buckets_;  // started, and not yet waited for
};

}  // namespace

Program training_program(const Layout& layout, const Conditions& conditions, Rank rank) {
  return Trainer(layout, conditions, rank).build();
}

}  // namespace lockstep::simulate
