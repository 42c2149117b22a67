#include "anonymize/sha256.h"

#include <fmt/format.h>
#include <sodium.h>

#include <array>

#include "core/file.h"

namespace lockstep::anonymize {
namespace {

class Sha256 {
 public:
  Sha256() { crypto_hash_sha256_init(&state_); }

  void add(std::string_view bytes) {
    crypto_hash_sha256_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  }

  std::string finish() {
    std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
    crypto_hash_sha256_final(&state_, digest.data());
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  crypto_hash_sha256_state state_{};
};

}  // namespace

std::string sha256_of_text(std::string_view text) {
  Sha256 hash;
  hash.add(text);
  return hash.finish();
}

std::string sha256_of_file(const std::filesystem::path& path) {
  const File file = File::open(path);
  Sha256 hash;
  std::string block(size_t{1} << 18, '\0');
  while (const size_t size = file.read(block)) hash.add({block.data(), size});
  return hash.finish();
}

}  // namespace lockstep::anonymize
