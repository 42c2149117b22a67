#include "storage/shard.h"

#include "storage/shard_tables.h"

namespace lockstep::storage {

namespace {

constexpr auto kEventSchema = [](auto& column) {
  column("start", &Event::start);
  column("duration", &Event::duration);
  column("name", &Event::name);
  column("track", &Event::track);
  column("correlation", &Event::correlation);
  column("args", &Event::args);
};

// Events are stored as they lie in memory.
static_assert(offsetof(Event, duration) == 8 && offsetof(Event, name) == 16 && offsetof(Event, track) == 20 &&
              offsetof(Event, correlation) == 24 && offsetof(Event, args) == 28);

const ElementType& event_type() {
  static const ElementType type = record_type<Event>(kEventSchema);
  return type;
}

Dataset open_events(const Node& root, Table table) {
  Dataset dataset = root.dataset(std::string(name_of(table)));
  if (!dataset.holds(event_type())) throw StorageError("its events have other fields");
  return dataset;
}

void describe_header(auto& column) {
  column("profiler", &TraceHeader::profiler);
  column("part", &TraceHeader::part);
  column("parts", &TraceHeader::parts);
  column("rank", &TraceHeader::rank);
  column("world_size", &TraceHeader::world_size);
  column("host", &TraceHeader::host);
  column("device", &TraceHeader::device);
  column("device_index", &TraceHeader::device_index);
  column("job_id", &TraceHeader::job_id);
  column("process", &TraceHeader::process);
  column("time_base", &TraceHeader::time_base);
  column("begin", &TraceHeader::span, &Interval::begin);
  column("end", &TraceHeader::span, &Interval::end);
  column("events", &TraceHeader::events);
  column("device_events", &TraceHeader::device_events);
  column("dropped_events", &TraceHeader::dropped_events);
  column("calls", &TraceHeader::calls);
  column("fingerprint", &TraceHeader::fingerprint);
  column("cut_short", &TraceHeader::cut_short);
  column("damage", &TraceHeader::damage);
}

void for_each_side_table(auto table) {
  table("names", &TraceInfo::names, [](auto& column) {
    column("text", &Name::text);
    column("kind", &Name::kind);
    column("role", &Name::role);
    column("op", &Name::op);
    column("step_number", &Name::step_number);
    column("copy", &Name::copy);
    column("phase", &Name::phase);
    column("expert", &Name::expert);
    column("family", &Name::family);
  });
  table("tracks", &TraceInfo::tracks, [](auto& column) {
    column("process", &Track::process);
    column("thread", &Track::thread);
  });
  table("groups", &TraceInfo::groups, [](auto& column) { describe_group(column); });
  table("call_args", &TraceInfo::call_args, [](auto& column) {
    column("op", &CallArgs::op);
    column("size", &CallArgs::size);
    column("group", &CallArgs::group);
    column("sequence", &CallArgs::sequence);
    column("peer", &CallArgs::peer);
    column("group_size", &CallArgs::group_size);
    column("sm_coverage", &CallArgs::sm_coverage);
    column("splits", &CallArgs::splits);
  });
  table("work_args", &TraceInfo::work_args, [](auto& column) {
    column("amount", &WorkArgs::amount);
    column("bytes", &WorkArgs::bytes);
    column("flops", &WorkArgs::flops);
    column("sm_coverage", &WorkArgs::sm_coverage);
  });
}

constexpr ShardLayout kLayout{[](auto& column) { describe_header(column); },
                              [](auto table) { for_each_side_table(table); }};

// Small columns have no checksum of their own, and later stages index with these numbers.
void check_references(const TraceInfo& info, std::span<const Event> events) {
  const std::vector<int64_t> rows_of_args = project(info.names, [&](const Name& name) {
    return communicates(name.role) ? std::ssize(info.call_args) : std::ssize(info.work_args);
  });
  const auto sound = [&](const Event& event) {
    return event.name.index() < info.names.size() && event.track.index() < info.tracks.size() &&
           event.args < rows_of_args[event.name.index()];
  };
  if (!std::ranges::all_of(events, sound)) throw StorageError("a row refers to one that does not exist");
}

}  // namespace

void ShardWriter::append(Table table, std::span<const Event> chunk) {
  draft_.write([&](const Node& root) {
    root.append(std::string(name_of(table)), event_type(), std::as_bytes(chunk));
  });
}

void ShardWriter::commit(const TraceInfo& info, std::string_view sealed) {
  commit_tables(draft_, info, kLayout, sealed);
}

std::string read_sealed(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path);
  if (!file.root().has(kSealed)) return {};
  const std::vector<std::byte> bytes = file.root().read(kSealed, element_type<uint8_t>());
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

TraceHeader read_shard_header(const std::filesystem::path& path) {
  return read_header<TraceHeader>(Hdf5File::open(path).root(), kLayout);
}

Trace read_shard(const std::filesystem::path& path, TableSet tables) {
  const Hdf5File file = Hdf5File::open(path);
  const Node root = file.root();
  Trace trace;
  read_tables<TraceInfo>(root, trace, kLayout);
  if (std::ranges::any_of(trace.call_args,
                          [&](const CallArgs& args) { return args.group >= std::ssize(trace.groups); })) {
    throw StorageError("a call refers to a group that does not exist");
  }
  for (const Table table : kTables) {
    if (!tables.contains(table) || !root.has(std::string(name_of(table)))) continue;
    const Dataset dataset = open_events(root, table);
    std::vector<Event>& events = trace.events[table];
    events.resize(dataset.rows());
    dataset.read(event_type(), std::as_writable_bytes(std::span(events)));
    check_references(trace, events);
  }
  return trace;
}

}  // namespace lockstep::storage
