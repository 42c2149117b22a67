#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "core/communication.h"
#include "core/intervals.h"

// What one trace file says, in the same tables whatever its format.
namespace lockstep {

enum class EventKind : uint8_t { kOperator, kAnnotation, kPython, kLaunch, kKernel, kMemcpy, kMemset };
constexpr auto spellings(EventKind) {
  return spelled("operator", "annotation", "python", "launch", "kernel", "memcpy", "memset");
}

constexpr bool runs_on_device(EventKind kind) {
  return kind == EventKind::kKernel || kind == EventKind::kMemcpy || kind == EventKind::kMemset;
}

// What an event means to the analysis. Later stages read this and never the name, which may be anonymized.
enum class Role : uint8_t {
  kNone,
  kProfilerStep,   // the three kinds of step mark, best first
  kEngineStep,     // one iteration of a serving engine
  kPythonStep,     // the same, known only from a stack frame
  kLoader,         // fetching the next batch
  kCommunication,  // the call itself: a kernel, or a span on a Gloo worker
  kCommEnqueue,    // the host span around exactly one communication kernel's launch
  kCommOperator,   // any other host span that issues or awaits communication
  kMatrixProduct,  // an operator whose time follows the shapes of its inputs
  kExpertLayer,    // a host span around a mixture-of-experts layer
};
constexpr auto spellings(Role) {
  return spelled("none", "profiler_step", "engine_step", "python_step", "loader", "communication",
                 "comm_enqueue", "comm_operator", "matrix_product", "expert_layer");
}

constexpr bool communicates(Role role) {
  return role == Role::kCommunication || role == Role::kCommEnqueue || role == Role::kCommOperator;
}

// Where a copy goes. kKernel is a kernel that is named for copying, which may as well convert or gather.
enum class CopyKind : uint8_t { kNone, kHostToDevice, kDeviceToHost, kDeviceToDevice, kOther, kKernel };
constexpr auto spellings(CopyKind) { return spelled("none", "h2d", "d2h", "d2d", "other", "kernel"); }

// What a serving engine's step does. A mixed one advances prompts and generates for other requests.
enum class ServingPhase : uint8_t { kUnknown, kPrefill, kDecode, kMixed };
constexpr auto spellings(ServingPhase) { return spelled("unknown", "prefill", "decode", "mixed"); }

// A row of the dictionary. Each distinct name is classified once.
struct Name {
  std::string text;
  EventKind kind = EventKind::kOperator;
  Role role = Role::kNone;
  Op op = Op::kOther;
  int32_t step_number = -1;
  CopyKind copy = CopyKind::kNone;
  ServingPhase phase = ServingPhase::kUnknown;  // of a step's mark
  bool expert = false;                          // a kernel that routes to experts, or runs them
  std::string family;  // what it is pooled under if its name is unique to one call site, as XLA's are
};

// A thread of the host, or a stream of a device.
struct Track {
  std::string process;
  std::string thread;
};

// The arguments of a communication event. Any of them may be missing.
struct CallArgs {
  Op op = Op::kOther;
  ByteCount size = kUnknownSize;  // of this rank's input
  int32_t group = -1;             // a row of TraceInfo::groups
  int64_t sequence = -1;
  TraceRank peer = kNoRank;  // of a send or receive, as written; some tools count within the group
  int32_t group_size = 0;    // 0 if not stated, or if `group` has it
  float sm_coverage = -1;    // of its kernel; see WorkArgs
  // Of an uneven all-to-all: the bytes that it sends to each member, itself included.
  std::vector<int64_t> splits;
};

// How much a kernel, copy or operator was given to do. Events that were given the same share a row.
struct WorkArgs {
  int64_t amount = 0;      // a kernel's thread blocks, or a matrix product's multiplications
  int64_t bytes = 0;       // that a copy or memset moves; 0 if not stated
  int64_t flops = 0;       // as the compiler counts them; 0 if not stated
  float sm_coverage = -1;  // a kernel's blocks for each multiprocessor, at most 1; negative if not stated

  bool operator==(const WorkArgs&) const = default;
};

struct Event {
  Nanos start{};  // since TraceHeader::time_base
  Nanos duration{};
  NameId name;
  TrackId track;
  uint32_t correlation = 0;  // shared by a launch and its device events; 0 for none
  int32_t args = -1;         // a row of TraceInfo::call_args if its role communicates, or else of work_args

  [[nodiscard]] Nanos end() const { return start + duration; }
  [[nodiscard]] Interval span() const { return {start, end()}; }
};
static_assert(sizeof(Event) == 32);

// Events are filed by who reads them, so that most analyses never load the largest table, kHost.
enum class Table : uint8_t {
  kDevice,    // kernels and copies
  kLaunches,  // runtime and driver calls
  kMarks,     // host spans that have a Role
  kHost,      // all other host spans
};
constexpr auto spellings(Table) { return spelled("device", "launches", "marks", "host"); }
constexpr std::array kTables{Table::kDevice, Table::kLaunches, Table::kMarks, Table::kHost};

class TableSet {
 public:
  constexpr TableSet(std::initializer_list<Table> tables = {}) {
    for (const Table table : tables) bits_ |= 1U << static_cast<unsigned>(table);
  }
  [[nodiscard]] constexpr bool contains(Table table) const { return (bits_ & TableSet{table}.bits_) != 0; }
  constexpr void add(TableSet other) { bits_ |= other.bits_; }

 private:
  unsigned bits_ = 0;
};

// One value for each Table.
template <class T>
struct PerTable {
  std::array<T, kTables.size()> values{};

  T& operator[](Table table) { return values[static_cast<size_t>(table)]; }
  const T& operator[](Table table) const { return values[static_cast<size_t>(table)]; }
};

// Which profiler wrote a trace. Where several recorded one job, the earlier in this list is preferred.
enum class Profiler : uint8_t { kKineto, kXla, kNsight, kTimeline, kProbe };
constexpr auto spellings(Profiler) { return spelled("kineto", "xla", "nsight", "timeline", "probe"); }

// The few facts that place a trace in a run. A file holds one trace for each of its ranks.
struct TraceHeader {
  Profiler profiler = Profiler::kKineto;
  int32_t part = 0;   // its place among the traces of its file, which are in order of device
  int32_t parts = 1;  // how many its file holds
  TraceRank rank = kNoRank;
  int32_t world_size = 0;  // 0 if not stated
  std::string host;
  std::string device;
  DeviceIndex device_index = kNoDevice;  // where its first kernel ran
  std::string job_id;
  std::string process;  // the traced process's id
  Nanos time_base{};    // since the Unix epoch
  Interval span;        // of all events, since time_base
  int64_t events = 0;
  int64_t device_events = 0;
  int64_t dropped_events = 0;  // damaged, or left unfinished by the profiler
  int64_t calls = 0;           // events that are communication
  uint64_t fingerprint = 0;    // of the events alone, so it is the same for a copy in any encoding
  bool cut_short = false;      // an unknown share of the events is missing
  std::string damage;          // what was wrong with the file, where, and the remedy; empty if nothing

  void serialize(auto& archive) {
    archive(profiler, part, parts, rank, world_size, host, device, device_index, job_id, process, time_base,
            span, events, device_events, dropped_events, calls, fingerprint, cut_short, damage);
  }
};

// Text from the file that tells the anonymizer whom to look for. It is never stored.
struct PrivateText {
  std::string text;
  bool is_user_name = false;  // otherwise a path, which may lead through a home directory
};

// Everything but the events. It is complete only when the whole file has been read.
struct TraceInfo {
  TraceHeader header;
  std::vector<Name> names;
  std::vector<Track> tracks;
  std::vector<Group> groups;
  std::vector<CallArgs> call_args;
  std::vector<WorkArgs> work_args;
  std::vector<PrivateText> private_text;
};

// Takes events from a reader in chunks, so that memory does not follow the size of the file.
class EventSink {
 public:
  // Every chunk of a table but its last has exactly this many rows.
  static constexpr size_t kChunkRows = size_t{1} << 15;

  virtual ~EventSink() = default;
  virtual void append(Table table, std::span<const Event> chunk) = 0;
};

// A trace in memory. Events are in the file's order, which is not the order of time.
struct Trace : TraceInfo {
  PerTable<std::vector<Event>> events;

  [[nodiscard]] const Name& name(const Event& event) const { return names[event.name.index()]; }
  // Empty if the trace does not say.
  [[nodiscard]] WorkArgs work_of(const Event& event) const {
    if (event.args < 0) return {};
    return communicates(name(event).role) ? WorkArgs{.sm_coverage = call_args[event.args].sm_coverage}
                                          : work_args[event.args];
  }
  // 0 if the trace does not say.
  [[nodiscard]] int64_t work(const Event& event) const { return work_of(event).amount; }
};

}  // namespace lockstep
