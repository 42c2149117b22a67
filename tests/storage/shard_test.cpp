#include "storage/shard.h"

#include <gtest/gtest.h>

#include "tests/support/files.h"

namespace lockstep::storage {
namespace {

namespace fs = std::filesystem;

TraceInfo some_info() {
  return {
      .header = {.rank = TraceRank(3),
                 .host = "gpu-é",
                 .time_base = 1'700'000'000'000'000'001ns,
                 .cut_short = true},
      .names = {{"", EventKind::kLaunch}, {"nccl", EventKind::kKernel, Role::kCommunication, Op::kAllGather}},
      .tracks = {{"0", "7"}},
      .groups = {{.name = "5", .members = RankSet::strided(3, 8, 100), .size = 100}},
      .call_args = {{.size = ByteCount(1LL << 40), .group = 0, .sequence = 9}},
      .work_args = {{.amount = 64}}};
}

std::vector<Event> some_events(size_t count) {
  std::vector<Event> events(count);
  for (size_t i = 0; i < count; ++i) {
    events[i] = {Nanos(hash_combine(i, 1) >> 2), Nanos(i), NameId::at(i % 2), {},
                 static_cast<uint32_t>(i),       0};
  }
  return events;
}

void write_shard(const fs::path& path, std::span<const Event> events) {
  ShardWriter writer(path);
  for (size_t at = 0; at < events.size(); at += EventSink::kChunkRows) {
    writer.append(Table::kDevice, events.subspan(at, std::min(EventSink::kChunkRows, events.size() - at)));
  }
  writer.commit(some_info());
}

TEST(Shard, ReturnsTablesOfEveryLength) {
  const TemporaryDirectory directory;
  const auto fields = [](const Event& e) {
    return std::tuple(e.start, e.duration, e.name, e.correlation, e.args);
  };
  for (const size_t count :
       {size_t{0}, size_t{1}, size_t{500}, EventSink::kChunkRows, (2 * EventSink::kChunkRows) + 1}) {
    const std::vector<Event> events = some_events(count);
    write_shard(directory.path() / "s.h5", events);
    const Trace trace = read_shard(directory.path() / "s.h5", {Table::kDevice, Table::kHost});
    EXPECT_TRUE(std::ranges::equal(trace.events[Table::kDevice], events, {}, fields, fields)) << count;
    EXPECT_TRUE(trace.events[Table::kHost].empty());
  }
}

TEST(Shard, ReturnsItsHeaderAndSideTables) {
  const TemporaryDirectory directory;
  write_shard(directory.path() / "s.h5", some_events(1));
  const Trace trace = read_shard(directory.path() / "s.h5", {});
  EXPECT_EQ(trace.header.host, "gpu-é");
  EXPECT_EQ(trace.header.time_base, some_info().header.time_base);
  EXPECT_TRUE(trace.header.cut_short);
  EXPECT_EQ(trace.names.at(1).text, "nccl");
  EXPECT_EQ(trace.names.at(1).op, Op::kAllGather);
  EXPECT_EQ(trace.groups.at(0).members, some_info().groups[0].members);
  EXPECT_EQ(trace.call_args.at(0).size, ByteCount(1LL << 40));
  EXPECT_TRUE(trace.events[Table::kDevice].empty());
}

TEST(Shard, DoesNotExistUntilCommitted) {
  const TemporaryDirectory directory;
  {
    ShardWriter writer(directory.path() / "s.h5");
    writer.append(Table::kDevice, some_events(10));
    EXPECT_FALSE(fs::exists(directory.path() / "s.h5"));
  }
  EXPECT_TRUE(fs::is_empty(directory.path()));
}

TEST(Shard, NoticesAFlippedBit) {
  const TemporaryDirectory directory;
  const fs::path path = directory.path() / "s.h5";
  write_shard(path, some_events(20'000));
  std::string bytes = read_file(path);
  bytes[bytes.size() / 2] ^= 1;
  write_file(path, bytes);
  EXPECT_THROW(read_shard(path, {Table::kDevice}), StorageError);
}

}  // namespace
}  // namespace lockstep::storage
