#include "anonymize/key.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sodium.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "core/error.h"
#include "core/file.h"
#include "core/formats.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNonceBytes = crypto_secretbox_NONCEBYTES;
// Sealed text is padded to a multiple of this, which hides the lengths of names.
constexpr size_t kBlockBytes = 512;

std::string key_opening() { return formats::kKey.tag() + ':'; }
std::string seal_opening() { return formats::kSealed.tag() + '\n'; }

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* room_in(std::string& text, size_t at = 0) {
  return reinterpret_cast<unsigned char*>(&text[at]);
}

void start_sodium() {
  if (sodium_init() < 0) throw Error("libsodium did not start. Check that /dev/urandom can be read.");
}

// Somebody may pass the key in place of its file's name.
std::string shown(const fs::path& file) {
  const std::string& name = file.native();
  const bool is_hex = name.size() >= 64 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hex || contains(name, key_opening()) ? "(not shown, since it looks like a key)" : name;
}

}  // namespace

void Key::generate(const fs::path& file) {
  start_sodium();
  std::error_code ignored;
  if (file.has_parent_path()) fs::create_directories(file.parent_path(), ignored);
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0 && errno == EEXIST) {
    throw Error(fmt::format(
        "{} exists, and a key that is replaced can reveal nothing. Give a new file's name.", file.string()));
  }
  Bytes secret;
  randombytes_buf(secret.data(), secret.size());
  const std::string line = fmt::format("{}{:02x}\n", key_opening(), fmt::join(secret, ""));
  const bool is_written = descriptor >= 0 &&
                          ::write(descriptor, line.data(), line.size()) == std::ssize(line) &&
                          ::fsync(descriptor) == 0;
  const std::string cause = std::generic_category().message(errno);
  if (descriptor >= 0) ::close(descriptor);
  if (is_written) return;
  if (descriptor >= 0) fs::remove(file, ignored);
  throw Error(fmt::format("cannot write {}: {}. Choose another place.", file.string(), cause));
}

Key::Key(const fs::path& file) {
  start_sodium();
  std::string text(kBlockBytes, '\0');
  try {
    text.resize(File::open(file).read(text));
  } catch (const std::system_error& error) {
    throw Error(fmt::format("--key-file {}: {}. Give a file that `lockstep keygen` wrote.", shown(file),
                            error.code().message()));
  }
  std::erase(text, '\0');  // as in UTF-16
  const std::string opening = key_opening();
  const std::string_view whole = text;
  const size_t start = whole.find(opening);
  const std::string_view digits =
      start == std::string::npos ? "" : trim(whole.substr(start + opening.size()));
  const int64_t version =
      formats::kKey.version_in(whole.substr(std::min(whole.find(formats::kKey.prefix), whole.size())));
  const bool is_key =
      digits.size() == 2 * secret_.size() && sodium_hex2bin(secret_.data(), secret_.size(), digits.data(),
                                                            digits.size(), nullptr, nullptr, nullptr) == 0;
  sodium_memzero(text.data(), text.size());
  if (!is_key) {
    formats::kKey.refuse_newer(version, shown(file));
    throw Error(fmt::format("--key-file {} holds no whole key. Give a file that `lockstep keygen` wrote.",
                            shown(file)));
  }
}

Key::~Key() { sodium_memzero(secret_.data(), secret_.size()); }

Key::Bytes Key::derive(std::string_view purpose, std::string_view text) const {
  constexpr unsigned char kEndOfPurpose = 0;
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, secret_.data(), secret_.size());
  crypto_auth_hmacsha256_update(&state, bytes_of(purpose), purpose.size());
  crypto_auth_hmacsha256_update(&state, &kEndOfPurpose, 1);
  crypto_auth_hmacsha256_update(&state, bytes_of(text), text.size());
  Bytes code;
  crypto_auth_hmacsha256_final(&state, code.data());
  return code;
}

std::string Key::tag(std::string_view purpose, std::string_view text, size_t digits) const {
  const Bytes code = derive(purpose, text);
  std::array<char, (2 * sizeof code) + 1> hex{};
  sodium_bin2hex(hex.data(), hex.size(), code.data(), code.size());
  return {hex.data(), std::min(digits, 2 * sizeof code)};
}

uint64_t Key::number(std::string_view purpose, std::string_view text) const {
  const Bytes code = derive(purpose, text);
  uint64_t number = 0;
  for (const unsigned char byte : std::span(code).first<sizeof number>()) number = (number << 8) | byte;
  return number;
}

std::string Key::seal(std::string_view purpose, std::string plain) const {
  size_t size = plain.size();
  plain.resize(size + kBlockBytes);
  sodium_pad(&size, room_in(plain), size, kBlockBytes, plain.size());

  // A keyed hash of the text repeats only if the text does, so it serves as the nonce.
  const std::string opening = seal_opening();
  std::string sealed = opening;
  sealed.resize(opening.size() + kNonceBytes + crypto_secretbox_MACBYTES + size);
  unsigned char* nonce = room_in(sealed, opening.size());
  const Bytes nonce_key = derive("nonce", purpose);
  crypto_generichash(nonce, kNonceBytes, bytes_of(plain), size, nonce_key.data(), nonce_key.size());
  crypto_secretbox_easy(nonce + kNonceBytes, bytes_of(plain), size, nonce, derive("seal", purpose).data());
  return sealed;
}

std::optional<std::string> Key::unseal(std::string_view purpose, std::string_view sealed) const {
  const std::string opening = seal_opening();
  const size_t overhead = opening.size() + kNonceBytes + crypto_secretbox_MACBYTES;
  if (sealed.size() <= overhead || !sealed.starts_with(opening)) return std::nullopt;
  std::string plain(sealed.size() - overhead, '\0');
  const std::string_view nonce = sealed.substr(opening.size());
  const std::string_view box = nonce.substr(kNonceBytes);
  size_t size = 0;
  if (crypto_secretbox_open_easy(room_in(plain), bytes_of(box), box.size(), bytes_of(nonce),
                                 derive("seal", purpose).data()) != 0 ||
      sodium_unpad(&size, bytes_of(plain), plain.size(), kBlockBytes) != 0) {
    return std::nullopt;
  }
  plain.resize(size);
  return plain;
}

bool is_open_to_others(const fs::path& file) {
  std::error_code ignored;
  const fs::file_status status = fs::status(file, ignored);
  return fs::is_regular_file(status) &&
         (status.permissions() & (fs::perms::group_read | fs::perms::others_read)) != fs::perms::none;
}

}  // namespace lockstep::anonymize
