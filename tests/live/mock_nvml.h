#pragma once

#include <cstdint>
#include <map>
#include <vector>

// The state of a library that stands in for libnvidia-ml.so.1.
namespace lockstep::testing {

struct MockGpu {
  std::map<unsigned, uint64_t> memory;  // by pid
  unsigned clock_mhz = 1980;
  unsigned pcie_width = 16;
  uint64_t throttle_reasons = 0;
  bool is_lost = false;
};

struct MockDriver {
  std::vector<MockGpu> gpus;
  bool hangs = false;  // until this is set again without it
};

extern "C" void set_mock_driver(const MockDriver& driver);

}  // namespace lockstep::testing
