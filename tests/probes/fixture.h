#pragma once

#include <gmock/gmock.h>

#include "probes/probe.h"
#include "tests/probes/own_ring.h"

namespace lockstep::probes {

// Each test starts with an empty queue, and has to leave no call open.
class ProbeTest : public testing::Test {
 protected:
  void SetUp() override {
    ring.drain();
    ring->has_gap = false;
  }
  void TearDown() override {
    EXPECT_THAT(ring.in_flight(), testing::IsEmpty());
    EXPECT_EQ(ring->unseated, 0);
    EXPECT_EQ(ring->positions, static_cast<int64_t>(ring->head) + ring->dropped);
  }

  [[nodiscard]] int64_t dropped() const { return ring->dropped - dropped_before_; }

  OwnRing& ring = shared_ring();

 private:
  static OwnRing& shared_ring() {
    static OwnRing shared([] { lockstep_probe_open(1, 4, "test"); });
    return shared;
  }

  int64_t dropped_before_ = ring->dropped;
};

}  // namespace lockstep::probes
