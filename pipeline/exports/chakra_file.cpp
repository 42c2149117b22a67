#include "pipeline/exports/chakra_file.h"

#include <fmt/core.h>

#include "core/error.h"
#include "stages/parse/byte_source.h"

namespace lockstep::pipeline {

whatif::chakra::ExecutionTrace read_chakra_file(const std::filesystem::path& path) try {
  constexpr size_t kMaxTraceBytes = size_t{1} << 30;
  return whatif::chakra::decode(parse::read_text(path, kMaxTraceBytes));
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", path.string(), error.what()));
}

}  // namespace lockstep::pipeline
