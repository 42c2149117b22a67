#include "core/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <array>
#include <memory>

#include "core/file.h"

namespace lockstep {

uint64_t hash_text(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

std::string digest_file(const std::filesystem::path& path) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());

  const File file = File::open(path);
  std::array<char, size_t{128} << 10> block;
  while (const size_t size = file.read(block)) XXH3_128bits_update(state.get(), block.data(), size);

  const XXH128_hash_t digest = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

}  // namespace lockstep
