#include "live/grpc/codec.h"

#include <bit>

#include "live/grpc/narrow.h"
#include "live/grpc/sample_codec.h"

namespace lockstep::live {
namespace {

static_assert(std::endian::native == std::endian::little, "calls are sent as they lie in memory");

std::string encode_calls(const std::vector<ProbedCall>& calls) {
  return {reinterpret_cast<const char*>(calls.data()), calls.size() * sizeof(ProbedCall)};
}

std::vector<ProbedCall> decode_calls(const std::string& bytes) {
  if (bytes.size() % sizeof(ProbedCall) != 0) throw Refusal("a list of calls ends within a call");
  std::vector<ProbedCall> calls(bytes.size() / sizeof(ProbedCall));
  std::ranges::copy(bytes, reinterpret_cast<char*>(calls.data()));
  return calls;
}

void encode_rank(const ProbedRank& rank, wire::Rank& message) {
  message.set_ring(rank.ring.value);
  message.set_job(rank.job);
  message.set_launch(rank.launch);
  message.set_host(rank.host);
  message.set_rank(rank.rank.value);
  message.set_world_size(rank.world_size);
}

ProbedRank decode_rank(const wire::Rank& message) {
  return {.ring = RingId(message.ring()),
          .job = message.job(),
          .launch = message.launch(),
          .host = message.host(),
          .rank = TraceRank(message.rank()),
          .world_size = message.world_size()};
}

void encode_group(const ProbedGroup& group, wire::Group& message) {
  message.set_row(group.row);
  message.set_id(group.id);
  message.set_name(group.name);
  message.set_size(group.size);
  message.set_place(group.place);
  message.set_library(static_cast<uint32_t>(group.library));
  message.set_entered(group.entered);
}

ProbedGroup decode_group(const wire::Group& message) {
  return {.row = narrow<uint16_t>(message.row(), "a group's row"),
          .id = message.id(),
          .name = message.name(),
          .size = message.size(),
          .place = message.place(),
          .library = narrow<Library>(message.library(), "a group's library"),
          .entered = message.entered()};
}

void encode_report(const Report& report, wire::Report& message) {
  encode_rank(report.rank, *message.mutable_rank());
  message.set_taken_ns(report.taken.count());
  for (const ProbedGroup& group : report.groups) encode_group(group, *message.add_groups());
  message.set_first_row(report.first_row);
  message.set_ended(encode_calls(report.ended));
  message.set_open(encode_calls(report.open));
  message.set_is_behind(report.is_behind);
  message.set_dropped(report.dropped);
  message.set_unlisted(report.unlisted);
  message.set_closed(report.closed);
  encode(report.sample, *message.mutable_sample());
}

Report decode_report(const wire::Report& message) {
  if (!message.has_rank()) throw Refusal("a report names no rank");
  Report report{.rank = decode_rank(message.rank()),
                .taken = Nanos(message.taken_ns()),
                .first_row = message.first_row(),
                .ended = decode_calls(message.ended()),
                .open = decode_calls(message.open()),
                .is_behind = message.is_behind(),
                .dropped = message.dropped(),
                .unlisted = message.unlisted(),
                .closed = message.closed(),
                .sample = decode(message.sample())};
  report.groups.reserve(message.groups().size());
  for (const wire::Group& group : message.groups()) report.groups.push_back(decode_group(group));
  return report;
}

}  // namespace

wire::Batch encode(const Batch& batch) {
  wire::Batch message;
  for (const Report& report : batch) encode_report(report, *message.add_reports());
  return message;
}

Batch decode(const wire::Batch& message) {
  constexpr int kMostReports = 1024;
  if (message.reports().size() > kMostReports) throw Refusal("it has too many reports");
  Batch batch;
  batch.reserve(message.reports().size());
  for (const wire::Report& report : message.reports()) batch.push_back(decode_report(report));
  return batch;
}

wire::Receipts encode(const std::vector<Receipt>& receipts) {
  wire::Receipts message;
  for (const Receipt& receipt : receipts) {
    wire::Receipt& added = *message.add_receipts();
    added.set_ring(receipt.ring.value);
    added.set_stored_rows(receipt.stored_rows);
  }
  return message;
}

std::vector<Receipt> decode(const wire::Receipts& message) {
  std::vector<Receipt> receipts;
  receipts.reserve(message.receipts().size());
  for (const wire::Receipt& receipt : message.receipts())
    receipts.push_back({.ring = RingId(receipt.ring()), .stored_rows = receipt.stored_rows()});
  return receipts;
}

}  // namespace lockstep::live
