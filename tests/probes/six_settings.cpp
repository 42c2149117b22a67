#include "tests/probes/six_settings.h"

#include <algorithm>
#include <cmath>

namespace lockstep::probes::tuner {
namespace {

enum : uint8_t { kAlgorithm, kProtocol, kTransport, kChannels, kThreads, kChunk };

std::vector<std::string> series(int count, auto value_at) {
  std::vector<std::string> values;
  values.reserve(count);
  for (int place = 0; place < count; ++place) values.push_back(std::to_string(value_at(place)));
  return values;
}

int channels_at(int place) { return place + 1; }
int threads_at(int place) { return 64 * (place + 1); }
int chunk_at(int place) { return 8192 << place; }

}  // namespace

SixSettings::SixSettings(uint64_t seed, double noise) : dice_(seed), noise_(noise) {
  link_rate = between(10e9, 200e9);
  bytes_ = between(256e3, 512e6);
  ranks_ = std::round(between(4, 64));
  hop_seconds_ = between(1e-6, 6e-6);
  thread_rate_ = between(10e6, 60e6);
  interference_ = between(0.002, 0.03);
  chunk_seconds_ = between(0.5e-6, 4e-6);
  algorithm_efficiency_ = {between(0.6, 0.95), between(0.85, 1), between(0.5, 1.1)};
  copy_penalty_ = between(0.9, 1.5);
}

double SixSettings::between(double least, double most) {
  return std::exp(std::uniform_real_distribution(std::log(least), std::log(most))(dice_));
}

Space SixSettings::space() {
  return {.knobs = {{"algorithm", {"tree", "ring", "nvls"}},
                    {"protocol", {"ll", "ll128", "simple"}},
                    {"transport", {"p2p", "shm"}},
                    {"channels", series(32, channels_at), true, 7},
                    {"threads", series(10, threads_at), true, 7},
                    {"chunk", series(10, chunk_at), true, 4}},
          .is_available = [](const Setting& setting) {
            return setting.places[kAlgorithm] != 2 || setting.places[kProtocol] == 2;
          }};
}

std::vector<Setting> SixSettings::all_settings() {
  const Space all = space();
  std::vector<Setting> settings{{.is_default = false}};
  for (size_t knob = 0; knob < all.knobs.size(); ++knob) {
    for (size_t i = 0, known = settings.size(); i < known; ++i) {
      for (size_t place = 1; place < all.knobs[knob].values.size(); ++place)
        settings.emplace_back(settings[i]).places[knob] = static_cast<uint8_t>(place);
    }
  }
  std::erase_if(settings, [&](const Setting& setting) { return !all.is_available(setting); });
  return settings;
}

double SixSettings::true_seconds(const Setting& setting) const {
  // A library's rule of thumb, which knows nothing of the job.
  const Setting by_rule{false, {1, static_cast<uint8_t>(bytes_ < 4e6 ? 1 : 2), 0, 15, 7, 6}};
  const auto& places = (setting.is_default ? by_rule : setting).places;
  const double channels = channels_at(places[kChannels]);
  const double threads = threads_at(places[kThreads]);
  const double chunk = std::min<double>(chunk_at(places[kChunk]), bytes_ / channels);

  const double hops = std::array{2 * std::log2(ranks_), 2 * (ranks_ - 1), 6.0}[places[kAlgorithm]];
  const double hop = hop_seconds_ * std::array{0.4, 0.6, 1.0}[places[kProtocol]];
  const double link = link_rate * algorithm_efficiency_[places[kAlgorithm]] *
                      std::array{0.5, 0.94, 1.0}[places[kProtocol]] /
                      (places[kTransport] == 1 ? copy_penalty_ : 1);
  // The kernel's threads or the link set the pace, whichever is slower; and the job's kernels want the same
  // cores.
  const double rate = 1 / std::hypot(1 / link, 1 / (channels * threads * thread_rate_));
  const double crowding = 1 + (interference_ * channels * (0.5 + (threads / 640)));
  const double filling = hops * (hop + (chunk * channels / rate / 4));
  return crowding * (filling + (2 * bytes_ / rate) + (chunk_seconds_ * bytes_ / channels / chunk));
}

double SixSettings::best_seconds() const {
  static const std::vector<Setting> settings = all_settings();
  double best = true_seconds({});
  for (const Setting& setting : settings) best = std::min(best, true_seconds(setting));
  return best;
}

void SixSettings::play_round(Tuner& tuner) {
  const Round round = tuner.plan();
  std::normal_distribution scatter(0.0, noise_);
  std::vector<Timing> timings;
  for (uint32_t call = 0; call < round.calls; ++call) {
    drift_ = (0.995 * drift_) + (0.1 * scatter(dice_));
    const double stall = dice_() % 30 == 0 ? between(1, 5) : 1;
    timings.push_back({std::llround(bytes_),
                       true_seconds(round.setting_of(call)) * std::exp(drift_ + scatter(dice_)) * stall});
    job_seconds_ += 3 * timings.back().seconds;
  }
  tuner.take(round, timings, job_seconds_);
}

bool SixSettings::settle(Tuner& tuner, int rounds) {
  while (rounds-- > 0 && !tuner.record().is_settled) play_round(tuner);
  return tuner.record().is_settled;
}

}  // namespace lockstep::probes::tuner
