#include "live/counters/sampler.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "core/file.h"
#include "live/counters/kernel_files.h"
#include "tests/live/mock_nvml.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

Sample sample_one(Sampler& sampler, pid_t pid) {
  Sample sample = sampler.sample({&pid, 1}).at(0);
  EXPECT_TRUE(is_sound(sample));
  return sample;
}

Sample sample_until(Sampler& sampler, pid_t pid, auto is_done) {
  for (int attempt = 0; attempt < 10'000; ++attempt) {
    if (Sample sample = sample_one(sampler, pid); is_done(sample)) return sample;
    std::this_thread::sleep_for(3ms);
  }
  throw std::runtime_error("no sample was as expected");
}

// The process 7, in a /proc and a /sys that are made up.
class MadeUpHost : public ::testing::Test {
 protected:
  static constexpr pid_t kPid = 7;

  MadeUpHost() { put_stat('S'); }

  void put(const fs::path& name, std::string_view text) const {
    fs::create_directories((root.path() / name).parent_path());
    File::create(root.path() / name).write(text);
  }
  void put_stat(char state, int threads = 1, int started = 500) const {
    put("proc/7/stat", fmt::format("7 (a) R (b\n) {} 1 7 7 0 -1 0 0 0 0 0 120 30 9 9 20 0 {} 0 {} 0 0\n",
                                   state, threads, started));
  }
  [[nodiscard]] SamplerSettings settings() const {
    return {.proc = root.path() / "proc",
            .sys = root.path() / "sys",
            .nvml = root.path() / "none.so",
            .detail_every = 0ms,
            .drivers_every = 2ms};
  }

  TemporaryDirectory root;
};

TEST_F(MadeUpHost, ReadsAProcessWhateverItsName) {
  put("proc/7/schedstat", "111 222 3\n");
  put("proc/7/status", "Name:\tx\nvoluntary_ctxt_switches:\t40\nnonvoluntary_ctxt_switches:\t2\n");
  put("proc/7/io", "rchar: 1\nwchar: 99999\nwrite_bytes: 8192\ncancelled_write_bytes: 4096\n");
  Sampler sampler(settings());
  EXPECT_EQ(sample_one(sampler, kPid), (Sample{.state = ProcessState::kSleeping,
                                               .cpu = 1500ms,
                                               .run_queue = 222ns,
                                               .voluntary_switches = 40,
                                               .involuntary_switches = 2,
                                               .written_bytes = 8192,
                                               .network = Network{}}));
}

TEST_F(MadeUpHost, TellsTheStatesApart) {
  Sampler sampler(settings());
  const auto state_after = [&](auto... stat) {
    put_stat(stat...);
    return sample_one(sampler, kPid).state;
  };
  EXPECT_EQ(state_after('R'), ProcessState::kRunning);
  EXPECT_EQ(state_after('D'), ProcessState::kInDiskWait);
  EXPECT_EQ(state_after('t'), ProcessState::kStopped);
  EXPECT_EQ(state_after('Z', 3), ProcessState::kUnknown) << "only its main thread has ended";
  EXPECT_EQ(state_after('Z'), ProcessState::kGone);
  EXPECT_EQ(state_after('R', 1, 900), ProcessState::kGone) << "another process has its pid";
  put("proc/7/stat", "7 (cut) R 1");
  EXPECT_EQ(sample_one(sampler, kPid).state, ProcessState::kUnknown);
}

TEST_F(MadeUpHost, LeavesDetailsOutOfTheSamplesBetween) {
  SamplerSettings seldom = settings();
  seldom.detail_every = 1h;
  Sampler sampler(seldom);
  EXPECT_TRUE(sample_one(sampler, kPid).network);
  EXPECT_FALSE(sample_one(sampler, kPid).network);
}

TEST_F(MadeUpHost, ReadsTheRanksOwnNetworkFromProc) {
  put("proc/7/net/dev",
      "Inter-|   Receive                                                |  Transmit\n"
      " face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets errs drop fifo "
      "colls carrier compressed\n"
      "  eth0:1000 1 2 50 0 0 0 0 18446744073709551615 1 3 0 0 0 0 0\n"
      " spare: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
  put("proc/7/net/snmp", "Ip: RetransSegs\nIp: 1\nTcp: MaxConn RetransSegs InErrs\nTcp: -1 17 0\n");
  put("proc/7/net/tcp",
      "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"
      "   0: 0100000A:0400 0200000A:0500 01 00000100:00000000 01:00000014 00000000 0 0 41 1\n"
      "   1: 0100000A:0401 0200000A:0500 01 00000200:00000000 01:00000014 00000000 0 0 99 1\n");
  put("proc/7/net/tcp6",
      "   0: 0000000000000000FFFF00000200000A:0500 0000000000000000FFFF00000100000A:0400 01 "
      "00000000:00000010 00:00000000 00000000 0 0 42 1\n");
  fs::create_directories(root.path() / "proc/7/fd");
  fs::create_symlink("socket:[41]", root.path() / "proc/7/fd/3");
  fs::create_symlink("socket:[42]", root.path() / "proc/7/fd/4");

  Sampler sampler(settings());
  const Network network = sample_one(sampler, kPid).network.value();
  EXPECT_EQ(network.retransmits, 17);
  EXPECT_THAT(
      network.ports,
      ElementsAre(Port{
          .name = "eth0", .is_up = true, .sent_bytes = kLargestCount, .received_bytes = 1000, .errors = 5}));
  const uint64_t id = network.connections.at(0).id;
  EXPECT_THAT(network.connections, UnorderedElementsAre(Connection{.id = id, .queued_bytes = 256},
                                                        Connection{.id = id, .unread_bytes = 16}));
  EXPECT_TRUE(sample_one(sampler, kPid).network->ports.empty()) << "they have not changed";
}

TEST_F(MadeUpHost, ReadsInfiniBandPorts) {
  const fs::path port = "sys/class/infiniband/mlx5_0/ports/1";
  put(port / "state", "4: ACTIVE\n");
  put(port / "rate", "2.5 Gb/sec (1X SDR)\n");
  for (const auto& [name, value] : std::map<std::string, std::string>{{"port_xmit_data", "100"},
                                                                      {"port_rcv_data", "50"},
                                                                      {"symbol_error", "3"},
                                                                      {"port_rcv_errors", "4"},
                                                                      {"link_error_recovery", "N/A (no PMA)"},
                                                                      {"link_downed", "1"},
                                                                      {"port_xmit_wait", "900"}})
    put(port / "counters" / name, value + "\n");
  put("sys/class/infiniband/mlx5_1/ports/1/state", "1: DOWN\n");

  Sampler sampler(settings());
  const auto has_ports = [](const Sample& sample) { return !sample.network->ports.empty(); };
  EXPECT_THAT(sample_until(sampler, kPid, has_ports).network->ports,
              ElementsAre(Port{.name = "mlx5_0/1",
                               .is_infiniband = true,
                               .is_up = true,
                               .rate_mbps = 2500,
                               .sent_bytes = 400,
                               .received_bytes = 200,
                               .errors = 7,
                               .link_downs = 1,
                               .transmit_waits = 900}));
  put(port / "state", "1: DOWN\n");
  EXPECT_FALSE(sample_until(sampler, kPid, has_ports).network->ports.at(0).is_up);
}

class MockedGpus : public MadeUpHost {
 protected:
  ~MockedGpus() override { set({}); }

  static void set(const testing::MockDriver& driver) {
    static void* const library = ::dlopen(MOCK_NVML, RTLD_NOW);
    reinterpret_cast<decltype(&testing::set_mock_driver)>(::dlsym(library, "set_mock_driver"))(driver);
  }
  [[nodiscard]] Sampler start(Nanos patience = 1h) const {
    SamplerSettings mocked = settings();
    mocked.nvml = MOCK_NVML;
    mocked.driver_patience = patience;
    return Sampler(mocked);
  }
  static bool has_device(const Sample& sample) { return sample.device.has_value(); }
  static bool is_unresponsive(const Sample& sample) { return sample.device.value().is_unresponsive; }
};

TEST_F(MockedGpus, ReadsTheOneOnWhichTheRankHoldsMostMemory) {
  testing::MockGpu own{.clock_mhz = 600, .pcie_width = 8, .throttle_reasons = 0x40};
  for (unsigned pid = 1; pid < 200; ++pid) own.memory[pid] = 900;
  set({.gpus = {{.memory = {{kPid, 1}}}, own, {.memory = {{kPid, 2}}}}});
  Sampler sampler = start();
  EXPECT_EQ(sample_until(sampler, kPid, has_device).device, (Device{.pcie_sent_rate = 10'240,
                                                                    .pcie_received_rate = 20'480,
                                                                    .pcie_width = 8,
                                                                    .pcie_most_width = 16,
                                                                    .pcie_generation = 4,
                                                                    .pcie_most_generation = 5,
                                                                    .clock_mhz = 600,
                                                                    .most_clock_mhz = 1980,
                                                                    .throttle_reasons = 0x40}));
  EXPECT_FALSE(sample_one(sampler, 300).device);
}

TEST_F(MockedGpus, RemembersWhoseGpuIsLost) {
  set({.gpus = {{.memory = {{kPid, 1}}}}});
  Sampler sampler = start();
  EXPECT_FALSE(is_unresponsive(sample_until(sampler, kPid, has_device)));
  set({.gpus = {{.is_lost = true}}});
  EXPECT_EQ(sample_until(sampler, kPid, is_unresponsive).device->most_clock_mhz, 1980);
}

TEST_F(MockedGpus, NeitherSamplingNorEndingWaitsForADriverThatHangs) {
  set({.gpus = {{.memory = {{kPid, 1}}}}});
  Sampler sampler = start(50ms);
  sample_until(sampler, kPid, has_device);
  set({.hangs = true});
  EXPECT_EQ(sample_until(sampler, kPid, is_unresponsive).state, ProcessState::kSleeping);
}

TEST(Sampler, FollowsARealProcessToItsEnd) {
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    ::sleep(60);
    ::_exit(0);
  }
  Sampler sampler;
  const auto await = [&](ProcessState state) {
    sample_until(sampler, child, [&](const Sample& sample) { return sample.state == state; });
  };
  await(ProcessState::kSleeping);
  ::kill(child, SIGSTOP);
  await(ProcessState::kStopped);
  ::kill(child, SIGKILL);
  await(ProcessState::kGone);
  ::waitpid(child, nullptr, 0);
  EXPECT_EQ(sample_one(sampler, child).state, ProcessState::kGone);
}

TEST(Sampler, AFullReceiverIsNoBackedUpPath) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const Descriptor listener(::socket(AF_INET, SOCK_STREAM, 0));
  const Descriptor sender(::socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_TRUE(::bind(listener.number(), name, size) == 0 && ::listen(listener.number(), 1) == 0 &&
              ::getsockname(listener.number(), name, &size) == 0 &&
              ::connect(sender.number(), name, size) == 0);
  const Descriptor receiver(::accept(listener.number(), nullptr, nullptr));
  const std::string bytes(1 << 16, 'x');
  while (::send(sender.number(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0) {
  }

  Sampler sampler({.detail_every = 0ms});
  const auto ends = [&] {
    std::vector<Connection> both =
        sample_until(sampler, ::getpid(), [](const Sample& sample) {
          return sample.network->connections.size() == 2 &&
                 std::ranges::count(sample.network->connections, 0, &Connection::flying_bytes) == 2;
        }).network->connections;
    std::ranges::sort(both, {}, &Connection::unread_bytes);
    return std::pair(both[0], both[1]);
  };
  const auto [sending, receiving] = ends();
  EXPECT_EQ(sending.id, receiving.id);
  EXPECT_GT(sending.queued_bytes, 0);
  EXPECT_GT(sending.sent_bytes, 0);
  EXPECT_GT(receiving.unread_bytes, 0);
  std::this_thread::sleep_for(20ms);
  const Connection later = ends().first;
  EXPECT_GT(later.busy, sending.busy);
  EXPECT_EQ(later.backed_up, sending.backed_up);
}

TEST(Sample, IsUnsoundBeyondItsBounds) {
  EXPECT_TRUE(is_sound(Sample{.cpu = Nanos(kLargestCount), .network = Network{.ports = {{.name = "eth0"}}}}));
  for (const Sample& sample : std::vector<Sample>{
           {.state = static_cast<ProcessState>(6)},
           {.cpu = -1ns},
           {.written_bytes = kLargestCount + 1},
           {.network = Network{.ports = std::vector<Port>(Network::kMostPorts + 1)}},
           {.network = Network{.ports = {{.name = "\xff"}}}},
           {.network = Network{.ports = {{.name = std::string(Network::kLongestPortName + 1, 'a')}}}},
           {.network = Network{.connections = std::vector<Connection>(Network::kMostConnections + 1)}},
           {.network = Network{.connections = {{.backed_up = -1ns}}}},
           {.device = Device{.clock_mhz = -1}}})
    EXPECT_FALSE(is_sound(sample));
}

}  // namespace
}  // namespace lockstep::live
