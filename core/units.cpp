#include "core/units.h"

#include <fmt/core.h>

#include <array>
#include <span>
#include <string_view>

namespace lockstep {
namespace {

struct Unit {
  double scale;
  std::string_view symbol;
};

std::string in_largest_unit(double amount, std::span<const Unit> ascending) {
  Unit unit = ascending.front();
  for (const Unit& candidate : ascending) {
    if (std::abs(amount) >= candidate.scale) unit = candidate;
  }
  const double scaled = amount / unit.scale;
  return std::abs(scaled) >= 100 ? fmt::format("{:.0f} {}", scaled, unit.symbol)
                                 : fmt::format("{:.3g} {}", scaled, unit.symbol);
}

}  // namespace

std::string format_duration(Nanos time) {
  constexpr std::array<Unit, 6> kUnits{
      {{1, "ns"}, {1e3, "us"}, {1e6, "ms"}, {1e9, "s"}, {60e9, "min"}, {3600e9, "h"}}};
  return in_largest_unit(as_double(time), kUnits);
}

std::string format_size(ByteCount size) {
  constexpr std::array<Unit, 4> kUnits{{{1, "B"}, {0x1p10, "KiB"}, {0x1p20, "MiB"}, {0x1p30, "GiB"}}};
  return in_largest_unit(static_cast<double>(size.value), kUnits);
}

}  // namespace lockstep
