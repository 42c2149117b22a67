#include "storage/record_shard.h"

#include "storage/shard_tables.h"

namespace lockstep::storage {

// A duration that may be missing.
template <>
struct Cell<std::optional<Nanos>> {
  using Stored = int64_t;
  static int64_t to_stored(std::optional<Nanos> time) { return time.value_or(-1ns).count(); }
  static std::optional<Nanos> from_stored(int64_t stored) {
    return stored < 0 ? std::nullopt : std::optional(Nanos(stored));
  }
};

namespace {

void describe_dump_header(auto& column) {
  column("rank", &RecordHeader::rank);
  column("world_size", &RecordHeader::world_size);
  column("least_world_size", &RecordHeader::least_world_size);
  column("last_seen", &RecordHeader::last_seen);
  column("calls", &RecordHeader::calls);
  column("finished_calls", &RecordHeader::finished_calls);
}

void describe_log_header(auto& column) {
  column("job_id", &LogHeader::job_id);
  column("opening", &LogHeader::opening);
  column("from_library", &LogHeader::from_library);
  column("timed_out", &LogHeader::timed_out);
  column("gloo_timeout", &LogHeader::gloo_timeout);
  column("damage", &LogHeader::damage);
}

// The part of a call that a watchdog reports.
void describe_call(auto& column, auto... path) {
  column("sequence", path..., &RecordedCall::sequence);
  column("op", path..., &RecordedCall::op);
  column("input_elements", path..., &RecordedCall::input_elements);
  column("output_elements", path..., &RecordedCall::output_elements);
  column("timeout", path..., &RecordedCall::timeout);
  column("timed_out_after", path..., &RecordedCall::timed_out_after);
}

void for_each_dump_table(auto table) {
  table("groups", &RankRecord::groups, [](auto& column) {
    describe_group(column, &RecordedGroup::group);
    column("local_id", &RecordedGroup::local_id);
    column("entered", &RecordedGroup::entered);
    column("finished", &RecordedGroup::finished);
    column("has_transfers", &RecordedGroup::has_transfers);
  });
  table("calls", &RankRecord::calls, [](auto& column) {
    describe_call(column);
    column("group", &RecordedCall::group);
    column("position", &RecordedCall::position);
    column("state", &RecordedCall::state);
    column("peer", &RecordedCall::peer);
    column("type", &RecordedCall::type);
    column("splits", &RecordedCall::splits);
    column("created", &RecordedCall::created);
  });
}

void for_each_log_table(auto table) {
  table("processes", &JobLog::processes, [](auto& column) {
    column("host", &LoggedProcess::host);
    column("device", &LoggedProcess::device);
    column("place", &LoggedProcess::place);
    column("size", &LoggedProcess::size);
    column("communicator", &LoggedProcess::communicator);
    column("pid", &LoggedProcess::pid);
    column("identity", &LoggedProcess::identity);
  });
  table("reports", &JobLog::reports, [](auto& column) {
    describe_call(column, &WatchdogReport::call);
    column("rank", &WatchdogReport::rank);
    column("place", &WatchdogReport::place);
    column("group", &WatchdogReport::group);
    column("description", &WatchdogReport::description);
    column("entered", &WatchdogReport::entered);
    column("finished", &WatchdogReport::finished);
    column("frozen", &WatchdogReport::frozen);
  });
  table("choices", &JobLog::choices, [](auto& column) {
    column("process", &AlgorithmChoice::process);
    column("op", &AlgorithmChoice::op);
    column("size", &AlgorithmChoice::size);
    column("algorithm", &AlgorithmChoice::algorithm);
  });
  table("memberships", &JobLog::memberships, [](auto& column) {
    column("process", &LoggedMembership::process);
    column("place", &LoggedMembership::place);
    column("size", &LoggedMembership::size);
    column("id", &LoggedMembership::id);
  });
  table("calls", &JobLog::calls, [](auto& column) {
    column("membership", &LoggedCalls::membership);
    column("op", &LoggedCalls::op);
    column("size", &LoggedCalls::size);
    column("peer", &LoggedCalls::peer);
    column("calls", &LoggedCalls::calls);
  });
  table("benchmarks", &JobLog::benchmarks, [](auto& column) {
    column("kind", &Benchmark::kind);
    column("label", &Benchmark::label);
    column("median_ttft", &Benchmark::result, &ServingResult::median_ttft);
    column("p99_ttft", &Benchmark::result, &ServingResult::p99_ttft);
    column("median_tpot", &Benchmark::result, &ServingResult::median_tpot);
    column("p99_tpot", &Benchmark::result, &ServingResult::p99_tpot);
    column("batch_latency", &Benchmark::result, &ServingResult::batch_latency);
    column("duration", &Benchmark::result, &ServingResult::duration);
    column("requests", &Benchmark::result, &ServingResult::requests);
    column("input_tokens", &Benchmark::result, &ServingResult::input_tokens);
    column("output_tokens", &Benchmark::result, &ServingResult::output_tokens);
    column("total_tokens", &Benchmark::result, &ServingResult::total_tokens);
  });
}

constexpr ShardLayout kDumpLayout{[](auto& column) { describe_dump_header(column); },
                                  [](auto table) { for_each_dump_table(table); }};
constexpr ShardLayout kLogLayout{[](auto& column) { describe_log_header(column); },
                                 [](auto table) { for_each_log_table(table); }};

void check_rows(const auto& rows, auto row_of, const auto& table) {
  for (const auto& row : rows) {
    if (row.*row_of < 0 || row.*row_of >= std::ssize(table))
      throw StorageError("a row refers to one that does not exist");
  }
}

}  // namespace

void write_dump_shard(const std::filesystem::path& path, const RankRecord& record, std::string_view sealed) {
  ShardDraft draft(path);
  commit_tables(draft, record, kDumpLayout, sealed);
}

void write_log_shard(const std::filesystem::path& path, const JobLog& log, std::string_view sealed) {
  ShardDraft draft(path);
  commit_tables(draft, log, kLogLayout, sealed);
}

RecordHeader read_dump_header(const std::filesystem::path& path) {
  return read_header<RecordHeader>(Hdf5File::open(path).root(), kDumpLayout);
}

RankRecord read_dump_shard(const std::filesystem::path& path) {
  RankRecord record;
  read_tables(Hdf5File::open(path).root(), record, kDumpLayout);
  check_rows(record.calls, &RecordedCall::group, record.groups);
  return record;
}

JobLog read_log_shard(const std::filesystem::path& path) {
  JobLog log;
  read_tables(Hdf5File::open(path).root(), log, kLogLayout);
  check_rows(log.choices, &AlgorithmChoice::process, log.processes);
  check_rows(log.memberships, &LoggedMembership::process, log.processes);
  check_rows(log.calls, &LoggedCalls::membership, log.memberships);
  return log;
}

}  // namespace lockstep::storage
