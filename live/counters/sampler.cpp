#include "live/counters/sampler.h"

#include <ctime>
#include <map>
#include <set>

#include "core/hash.h"
#include "live/clock.h"
#include "live/counters/network_reader.h"
#include "live/counters/nvml.h"
#include "live/counters/poller.h"
#include "live/counters/ports.h"
#include "live/counters/process.h"

namespace lockstep::live {
namespace {

// Details cost more on a node with many sockets. They come less often there, so as to take no more than this
// share of a core for each rank, but never too seldom to follow a link.
constexpr double kDetailBudget = 0.005;
constexpr int kMostSlowdown = 5;
// What is seen after a pause of our own does not stand for all of it.
constexpr Nanos kLongestLook = 100ms;

Nanos thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

struct Followed {
  ProcessReader process;
  std::optional<std::vector<uint64_t>> sockets;
};

}  // namespace

class Sampler::Sources {
 public:
  explicit Sources(SamplerSettings settings)
      : settings_(std::move(settings)),
        boot_id_(read_kernel_file(settings_.proc / "sys/kernel/random/boot_id")),
        host_ports_(settings_.drivers_every, [sys = settings_.sys] { return read_host_ports(sys); }),
        devices_(settings_.drivers_every, [nvml = Nvml(settings_.nvml)]() mutable { return nvml.read(); }) {}

  std::vector<Sample> sample(std::span<const pid_t> ranks) {
    const Nanos now = steady_time();
    const bool in_detail = now >= next_detail_ && !ranks.empty();
    std::erase_if(followed_, [&](const auto& entry) { return std::ranges::count(ranks, entry.first) == 0; });
    if (ranks.empty()) networks_.clear();

    std::vector<Sample> samples;
    samples.reserve(ranks.size());
    for (const pid_t pid : ranks) samples.push_back(follow(pid).process.read(in_detail));
    const Nanos span = std::min(now - std::exchange(last_look_, now), kLongestLook);
    if (!in_detail) {
      for (auto& [name, network] : networks_) network.glance(span);
      return samples;
    }

    const Nanos spent = thread_cpu_time();
    add_networks(ranks, samples, span);
    add_devices(ranks, samples);
    const Nanos cost = (thread_cpu_time() - spent) / std::ssize(ranks);
    const Nanos pause = std::clamp(round_nanos(as_double(cost) / kDetailBudget), settings_.detail_every,
                                   kMostSlowdown * settings_.detail_every);
    // A little less, so that a heartbeat which comes early is not passed over.
    next_detail_ = now + pause - (pause / 16);
    return samples;
  }

 private:
  Followed& follow(pid_t pid) {
    if (const auto found = followed_.find(pid); found != followed_.end()) return found->second;
    return followed_.emplace(pid, ProcessReader(settings_.proc / std::to_string(pid))).first->second;
  }

  void add_networks(std::span<const pid_t> ranks, std::span<Sample> samples, Nanos span) {
    const std::vector<Port> host_ports = host_ports_.latest();
    std::set<std::string> surveyed;
    for (size_t i = 0; i < ranks.size(); ++i) {
      if (samples[i].state == ProcessState::kGone) continue;
      Followed& rank = follow(ranks[i]);
      const std::filesystem::path& folder = rank.process.folder();
      // Another user's namespace has no name for us, though its counters can be read.
      std::string name = target_of(folder / "ns/net");
      if (name.empty()) name = folder;
      NetworkReader& network = networks_
                                   .try_emplace(name, folder, hash_text(boot_id_ + name),
                                                std::bind_front(&Sources::find_peer, this))
                                   .first->second;
      if (surveyed.insert(name).second) network.survey(span, folder, host_ports);
      if (!rank.sockets || network.has_new_sockets()) rank.sockets = rank.process.sockets();
      samples[i].network = network.report_for(*rank.sockets);
    }
    std::erase_if(networks_, [&](const auto& entry) { return !surveyed.contains(entry.first); });
  }

  std::optional<TcpSocket> find_peer(const TcpSocket& socket) {
    for (auto& [name, network] : networks_) {
      if (std::optional<TcpSocket> peer = network.find_peer(socket)) return peer;
    }
    return std::nullopt;
  }

  void add_devices(std::span<const pid_t> ranks, std::span<Sample> samples) const {
    const std::map<pid_t, Device> devices = devices_.latest();
    const bool is_stuck = devices_.unanswered_for() > settings_.driver_patience;
    for (size_t i = 0; i < ranks.size(); ++i) {
      const auto device = devices.find(ranks[i]);
      if (device == devices.end()) continue;
      samples[i].device = device->second;
      samples[i].device->is_unresponsive |= is_stuck;
    }
  }

  SamplerSettings settings_;
  std::string boot_id_;
  Poller<std::vector<Port>> host_ports_;
  Poller<std::map<pid_t, Device>> devices_;
  std::map<pid_t, Followed> followed_;
  std::map<std::string, NetworkReader> networks_;  // by the name of the namespace
  Nanos last_look_{};
  Nanos next_detail_{};
};

Sampler::Sampler(SamplerSettings settings) : sources_(std::make_unique<Sources>(std::move(settings))) {}
Sampler::~Sampler() = default;

std::vector<Sample> Sampler::sample(std::span<const pid_t> ranks) { return sources_->sample(ranks); }

}  // namespace lockstep::live
