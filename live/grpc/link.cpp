#include <fmt/core.h>
#include <grpcpp/grpcpp.h>

#include <optional>

#include "live/grpc/codec.h"
#include "live/grpc/collector.grpc.pb.h"
#include "live/grpc/ends.h"

namespace lockstep::live {
namespace {

using Deadline = std::chrono::system_clock::time_point;

std::shared_ptr<grpc::Channel> open_channel(const LinkSettings& settings) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // So that a new channel connects at once, whatever became of the last.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // With the scheme, a host that is called "unix" stays a host.
  return grpc::CreateCustomChannel("dns:///" + settings.address,
                                   settings.authority.empty()
                                       ? grpc::InsecureChannelCredentials()
                                       : grpc::SslCredentials({.pem_root_certs = settings.authority}),
                                   arguments);
}

// One connection with its one stream. It is asynchronous only so that each batch can have a deadline, which
// also finds a collector that has vanished without a word.
class Session {
 public:
  explicit Session(const LinkSettings& settings) : stub_(open_channel(settings)) {
    if (!settings.token.empty()) context_.AddMetadata(kTokenKey, token_value(settings.token));
    stream_ = stub_.PrepareAsyncExchange(&context_, &queue_);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { context_.TryCancel(); }

  // After a failure, only `finish` may follow.
  bool exchange(const wire::Batch& batch, wire::Receipts& receipts, Deadline deadline) {
    if (!std::exchange(has_started_, true)) {
      stream_->StartCall(this);
      if (!await(deadline)) return false;
    }
    stream_->Write(batch, this);
    if (!await(deadline)) return false;
    stream_->Read(&receipts, this);
    return await(deadline);
  }

  grpc::Status finish(Deadline deadline) {
    grpc::Status status;
    stream_->Finish(&status, this);
    await(deadline);
    return is_overdue_ ? grpc::Status(grpc::DEADLINE_EXCEEDED, "") : status;
  }

 private:
  // Whether the one operation under way succeeded. Either way, it is over.
  bool await(Deadline deadline) {
    void* tag = nullptr;
    bool has_succeeded = false;
    if (queue_.AsyncNext(&tag, &has_succeeded, deadline) == grpc::CompletionQueue::GOT_EVENT)
      return has_succeeded;
    is_overdue_ = true;
    context_.TryCancel();
    queue_.Next(&tag, &has_succeeded);
    return false;
  }

  grpc::CompletionQueue queue_;
  wire::Collector::Stub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<wire::Batch, wire::Receipts>> stream_;
  bool has_started_ = false;
  bool is_overdue_ = false;
};

std::string explain(const grpc::Status& status) {
  switch (status.error_code()) {
    case grpc::DEADLINE_EXCEEDED: return "does not answer. Check that it is not stopped or overloaded.";
    case grpc::UNAUTHENTICATED: return "refuses the token. Give both the same --token-file.";
    case grpc::UNAVAILABLE:
      return fmt::format("cannot be reached ({}). Check that it runs, and that both ends agree on TLS.",
                         status.error_message());
    default: return fmt::format("ended the stream ({}).", status.error_message());
  }
}

class Link final : public Sink {
 public:
  explicit Link(LinkSettings settings) : settings_(std::move(settings)) {}

  std::vector<Receipt> take(Batch batch) override {
    const Deadline deadline = std::chrono::system_clock::now() + settings_.patience;
    if (!session_) session_.emplace(settings_);
    if (wire::Receipts receipts; session_->exchange(encode(batch), receipts, deadline))
      return decode(receipts);
    const grpc::Status status = session_->finish(deadline);
    session_.reset();
    throw Error(fmt::format("the collector at {} {}", settings_.address, explain(status)));
  }

 private:
  grpc::CompletionQueue keeps_grpc_running_;  // or it would stop and start its threads for every session
  LinkSettings settings_;
  std::optional<Session> session_;
};

}  // namespace

std::unique_ptr<Sink> make_link(const LinkSettings& settings) { return std::make_unique<Link>(settings); }

}  // namespace lockstep::live
