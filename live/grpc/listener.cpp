#include <fmt/core.h>
#include <grpcpp/grpcpp.h>
#include <sodium.h>

#include <condition_variable>
#include <thread>

#include "live/grpc/codec.h"
#include "live/grpc/collector.grpc.pb.h"
#include "live/grpc/ends.h"

namespace lockstep::live {
namespace {

// Raw, since gRPC would end a stream that it cannot parse without saying why.
using Service = wire::Collector::WithRawMethod_Exchange<wire::Collector::Service>;

// Hashes, so that the time taken tells neither the content nor the length.
bool is_same_secret(std::string_view one, std::string_view other) {
  const auto hash = [](std::string_view text) {
    std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
    crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(text.data()), text.size());
    return digest;
  };
  return crypto_verify_32(hash(one).data(), hash(other).data()) == 0;
}

std::shared_ptr<grpc::ServerCredentials> credentials(const ListenerSettings& settings) {
  if (settings.key.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({.private_key = settings.key, .cert_chain = settings.certificate});
  return grpc::SslServerCredentials(options);
}

void set_limits(grpc::ServerBuilder& builder) {
  constexpr int kHalfMinuteMs = 30'000;
  // A second collector on the port would get half of each job.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);

  builder.SetMaxReceiveMessageSize(kLargestMessage);
  for (const auto algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP})
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 4);
  // Otherwise gRPC widens the window through which a peer may send what nobody has asked for yet.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // For a full batch from each of 1,024 agents, as after an outage. Beyond it gRPC ends streams.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(size_t{2} << 30));

  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kHalfMinuteMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kHalfMinuteMs);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kHalfMinuteMs);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHalfMinuteMs);
}

// A few threads serve all streams. Each stream has one operation under way at a time, and so at most one
// batch in memory; whichever thread hears that it is over starts the next.
class GrpcListener final : public Listener {
 public:
  GrpcListener(const ListenerSettings& settings, Sink& sink);
  ~GrpcListener() override;

  [[nodiscard]] int port() const override { return port_; }

 private:
  struct Stream {
    enum class Awaits : uint8_t { kAgent, kBatch, kSending, kEnd };

    Awaits awaits = Awaits::kAgent;
    grpc::ServerContext context;
    grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> pipe{&context};
    grpc::ByteBuffer bytes;

    void read() {
      awaits = Awaits::kBatch;
      pipe.Read(&bytes, this);
    }
    void write() {
      awaits = Awaits::kSending;
      pipe.Write(bytes, this);
    }
    void end(const grpc::Status& status) {
      awaits = Awaits::kEnd;
      pipe.Finish(status, this);
    }
  };

  void work();
  void expect_agent();
  void advance(Stream& stream, bool has_succeeded);
  void forget(const Stream& stream);
  [[nodiscard]] bool is_welcome(const grpc::ServerContext& context) const;
  // Replaces a batch with its receipts.
  grpc::Status answer(grpc::ByteBuffer& bytes);

  Sink& sink_;
  std::string token_;
  int port_ = 0;
  Service service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;

  std::mutex mutex_;
  std::condition_variable stream_ended_;
  std::map<const Stream*, std::unique_ptr<Stream>> streams_;

  std::vector<std::jthread> workers_;
};

GrpcListener::GrpcListener(const ListenerSettings& settings, Sink& sink)
    : sink_(sink), token_(settings.token) {
  grpc::ServerBuilder builder;
  set_limits(builder);
  builder.AddListeningPort(settings.address, credentials(settings), &port_).RegisterService(&service_);
  queue_ = builder.AddCompletionQueue();
  server_ = builder.BuildAndStart();
  if (!server_) {
    throw Error(
        fmt::format("cannot listen on {}. Check that the port is free{} and the host is this one. "
                    "GRPC_VERBOSITY=error shows more.",
                    settings.address, settings.key.empty() ? "" : ", the key fits the certificate"));
  }
  for (unsigned i = 0; i < std::clamp(std::thread::hardware_concurrency(), 2U, 8U); ++i) {
    expect_agent();
    workers_.emplace_back([this] { work(); });
  }
}

GrpcListener::~GrpcListener() {
  // Agents never end their streams, and send again whatever has no receipt.
  server_->Shutdown(std::chrono::system_clock::now());
  // No operation may start once the queue is shut.
  std::unique_lock lock(mutex_);
  stream_ended_.wait(lock, [this] { return streams_.empty(); });
  lock.unlock();
  queue_->Shutdown();
}

void GrpcListener::work() {
  void* stream = nullptr;
  bool has_succeeded = false;
  while (queue_->Next(&stream, &has_succeeded)) advance(*static_cast<Stream*>(stream), has_succeeded);
}

void GrpcListener::expect_agent() {
  auto owner = std::make_unique<Stream>();
  Stream& stream = *owner;
  {
    const std::scoped_lock lock(mutex_);
    streams_[&stream] = std::move(owner);
  }
  service_.RequestExchange(&stream.context, &stream.pipe, queue_.get(), queue_.get(), &stream);
}

void GrpcListener::advance(Stream& stream, bool has_succeeded) {
  switch (stream.awaits) {
    case Stream::Awaits::kAgent:
      if (!has_succeeded) return forget(stream);
      expect_agent();
      if (is_welcome(stream.context)) return stream.read();
      return stream.end({grpc::UNAUTHENTICATED, "the token is missing or wrong"});
    case Stream::Awaits::kBatch:
      if (!has_succeeded) return stream.end(grpc::Status::OK);
      if (const grpc::Status status = answer(stream.bytes); !status.ok()) return stream.end(status);
      return stream.write();
    case Stream::Awaits::kSending: return has_succeeded ? stream.read() : forget(stream);
    case Stream::Awaits::kEnd: return forget(stream);
  }
}

void GrpcListener::forget(const Stream& stream) {
  const std::scoped_lock lock(mutex_);
  streams_.erase(&stream);
  stream_ended_.notify_one();
}

bool GrpcListener::is_welcome(const grpc::ServerContext& context) const {
  const auto shown = context.client_metadata().find(kTokenKey);
  return token_.empty() ||
         (shown != context.client_metadata().end() &&
          is_same_secret({shown->second.data(), shown->second.size()}, token_value(token_)));
}

grpc::Status GrpcListener::answer(grpc::ByteBuffer& bytes) try {
  // A usual batch is a hundred small objects, which all fit here.
  alignas(std::max_align_t) std::array<char, size_t{32} << 10> room;
  google::protobuf::Arena arena(room.data(), room.size());
  wire::Batch& batch = *wire::Batch::default_instance().New(&arena);
  if (!grpc::SerializationTraits<wire::Batch>::Deserialize(&bytes, &batch).ok())
    throw Refusal("it is not a Batch of collector.proto");
  bool is_ours = false;
  return grpc::SerializationTraits<wire::Receipts>::Serialize(encode(sink_.take(decode(batch))), &bytes,
                                                              &is_ours);
} catch (const Refusal& refusal) {
  return {grpc::INVALID_ARGUMENT, fmt::format("the batch is refused: {}", refusal.what())};
} catch (const std::exception& failure) {
  return {grpc::INTERNAL, failure.what()};
}

}  // namespace

std::unique_ptr<Listener> make_listener(const ListenerSettings& settings, Sink& sink) {
  return std::make_unique<GrpcListener>(settings, sink);
}

}  // namespace lockstep::live
