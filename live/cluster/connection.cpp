#include "live/cluster/connection.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/file.h"
#include "core/installation.h"
#include "core/text.h"
#include "http/address.h"
#include "live/soundness.h"

namespace lockstep::live {
namespace {

using http::Address;

std::string read_start_of(const std::string& file) {
  std::string text(size_t{1} << 20, '\0');
  text.resize(File::open(file).read(text));
  return text;
}

std::string read_pem(const std::string& file, std::string_view kind) {
  if (file.empty()) return "";
  std::string text = read_start_of(file);
  if (!contains(text, fmt::format("{}-----", kind)))
    throw Error(
        fmt::format("{} holds no {} in PEM. docs/cluster.md shows how to make one.", file, lowercase(kind)));
  return text;
}

std::string read_token(const std::string& file) {
  constexpr size_t kShortest = 16;
  constexpr size_t kLongest = 1024;
  if (file.empty()) return "";
  std::string token(trim(read_start_of(file)));
  if (token.size() < kShortest || token.size() > kLongest ||
      !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw Error(
        fmt::format("the token in {} has to be one word of {} to {} ASCII characters. Make one with "
                    "`openssl rand -hex 32`.",
                    file, kShortest, kLongest));
  }
  return token;
}

}  // namespace

ListenerSettings settle(const ListenOptions& options) {
  const Address address = Address::parse(options.address, 0, kDefaultCollector);
  if (options.certificate_file.empty() != options.key_file.empty())
    throw UsageError("TLS needs both --tls-cert and --tls-key.");
  if (!address.is_loopback() && !options.insecure &&
      (options.key_file.empty() || options.token_file.empty())) {
    throw UsageError(
        fmt::format("other hosts can reach {}. Give --tls-cert, --tls-key and --token-file, or "
                    "--insecure to let anybody there raise alerts.",
                    address.text()));
  }
  return {.address = address.text(),
          .certificate = read_pem(options.certificate_file, "CERTIFICATE"),
          .key = read_pem(options.key_file, "PRIVATE KEY"),
          .token = read_token(options.token_file)};
}

LinkSettings settle(const LinkOptions& options) {
  const Address address = Address::parse(options.address, 1, kDefaultCollector);
  if (!address.is_loopback() && options.authority_file.empty() &&
      (!options.insecure || !options.token_file.empty())) {
    throw UsageError(
        fmt::format("{} may be another host. Give --tls-ca, or --insecure and no token to send "
                    "in the clear.",
                    address.text()));
  }
  return {.address = address.text(),
          .authority = read_pem(options.authority_file, "CERTIFICATE"),
          .token = read_token(options.token_file)};
}

const Transport& load_transport() {
  const std::filesystem::path file = library_folder() / "liblockstep_grpc.so";
  if (!exists(file)) {
    throw Error(
        "this command needs gRPC, and this Lockstep was built without it. Build it with "
        "-DLOCKSTEP_GRPC=ON, or use `lockstep watch`, which needs none.");
  }
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "lockstep_transport");
  if (entry == nullptr) {
    throw Error(fmt::format("this command needs gRPC: {}. Install it on this node.", dlerror()));
  }
  const Transport* transport = reinterpret_cast<decltype(&lockstep_transport)>(entry)(LOCKSTEP_VERSION);
  if (transport == nullptr)
    throw Error(
        fmt::format("{} is of another version of Lockstep. Install the two together.", file.string()));
  return *transport;
}

std::vector<Receipt> Doorkeeper::take(Batch batch) {
  for (const Report& report : batch) {
    if (const std::optional<std::string_view> flaw = find_flaw(report))
      throw Refusal(fmt::format("in the report of rank {}, {}", report.rank.rank.value, *flaw));
  }
  return collector_.take(std::move(batch));
}

}  // namespace lockstep::live
