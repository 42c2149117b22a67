#include "pipeline/sharing/verify.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "core/text.h"
#include "core/threads.h"
#include "tuning/search/verify.h"

namespace lockstep::cli {

Exit run_verify(const VerifyOptions& options) {
  constexpr size_t kFaultsShown = 50;
  const bool is_search = !options.head.empty() || search::is_search_folder(options.folder);
  const pipeline::Audit audit = is_search ? search::verify(options.folder, options.head)
                                          : pipeline::verify(options.folder, usable_cores());
  if (audit.faults.empty()) {
    fmt::print("Verified: {}\n", audit.checked);
    return Exit::kDone;
  }
  for (const std::string& fault : std::span(audit.faults).first(std::min(audit.faults.size(), kFaultsShown)))
    fmt::print("{}\n", printable(fault));
  throw Error(fmt::format("{} is not as it was written: {}. {}", options.folder,
                          counted(std::ssize(audit.faults), "fault"), audit.remedy));
}

}  // namespace lockstep::cli
