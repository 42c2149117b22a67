#include "whatif/shared_ports.h"

#include <gtest/gtest.h>

namespace lockstep::whatif {
namespace {

using Ending = std::pair<Nanos, uint32_t>;
constexpr std::array<uint32_t, 1> kFirst{0}, kSecond{1};
constexpr std::array<uint32_t, 2> kBoth{0, 1};

TEST(SharedPorts, TwoOnOnePortEachGetHalf) {
  SharedPorts ports(2, 3);
  ports.begin(0, kFirst, 100ns, 0ns);
  ports.begin(2, kSecond, 500ns, 0ns);
  ports.begin(1, kFirst, 20ns, 40ns);
  EXPECT_EQ(ports.next(), Ending(80ns, 1));
  ports.end(1, kFirst);
  EXPECT_EQ(ports.next(), Ending(120ns, 0));
  ports.end(0, kFirst);
  EXPECT_EQ(ports.next(), Ending(500ns, 2));
  ports.end(2, kSecond);
  EXPECT_EQ(ports.next(), std::nullopt);
}

TEST(SharedPorts, ACollectiveGoesByItsMostCrowdedPort) {
  SharedPorts ports(2, 3);
  ports.begin(0, kBoth, 100ns, 0ns);
  ports.begin(1, kFirst, 10ns, 0ns);
  ports.begin(2, kSecond, 30ns, 0ns);
  ports.end(1, kFirst);
  EXPECT_EQ(ports.next(), Ending(60ns, 2));
  ports.end(2, kSecond);
  EXPECT_EQ(ports.next(), Ending(130ns, 0));
}

}  // namespace
}  // namespace lockstep::whatif
