#include "pipeline/run_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"

namespace lockstep::pipeline {

size_t position_of_run(std::span<const std::string> all, std::string_view path, std::string_view name) {
  if (name.empty() && all.size() == 1) return 0;
  if (const auto found = std::ranges::find(all, name); found != all.end()) return found - all.begin();
  if (all.empty()) throw UsageError(fmt::format("{} holds no run. Add some with `lockstep process`.", path));

  constexpr size_t kNamesShown = 20;
  const std::span shown = all.first(std::min(all.size(), kNamesShown));
  const std::string cause =
      name.empty() ? fmt::format("holds {} runs", all.size()) : fmt::format("has no run '{}'", name);
  throw UsageError(fmt::format("{} {}. Choose one with --run: {}{}", path, cause, fmt::join(shown, ", "),
                               shown.size() < all.size() ? ", ..." : ""));
}

}  // namespace lockstep::pipeline
