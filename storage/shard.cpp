#include "storage/shard.h"

#include <random>

#include "storage/records.h"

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

constexpr auto kHeaderSchema = [](auto& column) {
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
};

// Calls `table(name, member, schema)` for each list in a TraceInfo.
void for_each_side_table(auto table) {
  table("names", &TraceInfo::names, [](auto& column) {
    column("text", &Name::text);
    column("kind", &Name::kind);
    column("role", &Name::role);
    column("op", &Name::op);
    column("step_number", &Name::step_number);
  });
  table("tracks", &TraceInfo::tracks, [](auto& column) {
    column("process", &Track::process);
    column("thread", &Track::thread);
  });
  table("groups", &TraceInfo::groups, [](auto& column) {
    column("name", &Group::name);
    column("description", &Group::description);
    column("members", &Group::members);
    column("size", &Group::size);
    column("backend", &Group::backend);
  });
  table("call_args", &TraceInfo::call_args, [](auto& column) {
    column("op", &CallArgs::op);
    column("size", &CallArgs::size);
    column("group", &CallArgs::group);
    column("sequence", &CallArgs::sequence);
    column("peer", &CallArgs::peer);
  });
  table("work_args", &TraceInfo::work_args, [](auto& column) { column("amount", &WorkArgs::amount); });
}

// The header has a list of texts to itself, so that planning need not read the dictionary.
TraceHeader read_header(const Node& root) {
  if (root.integer_attribute("shard_version") != kShardVersion)
    throw StorageError("written by another version");
  std::vector<TraceHeader> rows =
      read_records<TraceHeader>(root, "header", TextList::read(root, "header_texts"), kHeaderSchema);
  if (rows.size() != 1) throw StorageError("no header");
  return std::move(rows.front());
}

// Small columns have no checksum of their own, and later stages index with these numbers.
void check_references(const Trace& trace) {
  const auto sound = [&](const Event& event) {
    return event.name.index() < trace.names.size() && event.track.index() < trace.tracks.size() &&
           event.args < (communicates(trace.name(event).role) ? std::ssize(trace.call_args)
                                                              : std::ssize(trace.work_args));
  };
  const bool all_sound =
      std::ranges::all_of(kTables,
                          [&](Table table) { return std::ranges::all_of(trace.events[table], sound); }) &&
      std::ranges::all_of(trace.call_args,
                          [&](const CallArgs& args) { return args.group < std::ssize(trace.groups); });
  if (!all_sound) throw StorageError("a row refers to one that does not exist");
}

}  // namespace

// Two processes may be writing the same shard, from two copies of one trace.
ShardWriter::ShardWriter(std::filesystem::path path)
    : path_(std::move(path)),
      draft_(fmt::format("{}.{:08x}.draft", path_.string(), std::random_device()())) {}

ShardWriter::~ShardWriter() {
  if (!file_) return;
  file_.reset();
  std::error_code ignored;
  std::filesystem::remove(draft_, ignored);
}

void ShardWriter::write(auto action) {
  try {
    if (!file_) file_.emplace(Hdf5File::create(draft_));
    action(*file_);
  } catch (const StorageError& error) {
    throw cannot_write(path_, error);
  }
}

void ShardWriter::append(Table table, std::span<const Event> chunk) {
  write([&](const Hdf5File& file) {
    TextList none;
    append_records(file.root(), std::string(name_of(table)), chunk, none, kEventSchema);
  });
}

void ShardWriter::commit(const TraceInfo& info) {
  write([&](Hdf5File& file) {
    {
      const Node root = file.root();
      root.set_attribute(".", "shard_version", kShardVersion);
      TextList header_texts;
      append_records(root, "header", std::span(&info.header, 1), header_texts, kHeaderSchema);
      header_texts.write(root, "header_texts");
      TextList texts;
      for_each_side_table([&](const std::string& name, auto member, auto schema) {
        const std::span rows(info.*member);
        if (!rows.empty()) append_records(root, name, rows, texts, schema);
      });
      texts.write(root, "texts");
    }
    file.close_and_sync();
  });
  std::filesystem::rename(draft_, path_);
  file_.reset();
}

TraceHeader read_shard_header(const std::filesystem::path& path) {
  return read_header(Hdf5File::open(path).root());
}

Trace read_shard(const std::filesystem::path& path, TableSet tables) {
  const Hdf5File file = Hdf5File::open(path);
  const Node root = file.root();
  Trace trace;
  trace.header = read_header(root);
  const TextList texts = TextList::read(root, "texts");
  for_each_side_table(
      [&]<class Row>(const std::string& name, std::vector<Row> TraceInfo::* member, auto schema) {
        if (root.has(name)) trace.*member = read_records<Row>(root, name, texts, schema);
      });
  for (const Table table : kTables) {
    const std::string name(name_of(table));
    if (!tables.contains(table) || !root.has(name)) continue;
    trace.events[table] = read_records<Event>(root, name, texts, kEventSchema);
  }
  check_references(trace);
  return trace;
}

}  // namespace lockstep::storage
