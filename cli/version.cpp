#include "cli/version.h"

#include <fmt/format.h>

#include "core/formats.h"
#include "pipeline/shard_format.h"

namespace lockstep::cli {

std::string stored_formats() {
  const auto line_of = [](const StoredFormat& format) {
    return fmt::format("{} {}\n", format.name, format.version);
  };
  std::string lines;
  for (const StoredFormat& format : formats::kAll) lines += line_of(format);
  return lines + line_of(pipeline::shard_format());
}

}  // namespace lockstep::cli
