#include "pipeline/exports/chakra_file.h"

#include "pipeline/parse_file.h"

namespace lockstep::pipeline {

whatif::chakra::ExecutionTrace read_chakra_file(const std::filesystem::path& path) {
  constexpr size_t kMaxTraceBytes = size_t{1} << 30;
  return parse_file(path, kMaxTraceBytes, whatif::chakra::decode);
}

}  // namespace lockstep::pipeline
