#include "stages/parse/call_log.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <fstream>

#include "core/formats.h"
#include "core/json_text.h"
#include "core/text.h"
#include "stages/parse/probed_trace.h"
#include "stages/parse/shared_json.h"
#include "stages/parse/window.h"

namespace lockstep {
LOCKSTEP_JSON(ProbedRank, ring, job, launch, host, rank, world_size)
LOCKSTEP_JSON(ProbedGroup, row, id, name, size, place, library)
}  // namespace lockstep

namespace lockstep::parse {
namespace {

static_assert(std::endian::native == std::endian::little);

static_assert(formats::kCallLog.prefix == kCallLogMagic);

constexpr size_t kCallsInAFrame = 4096;
constexpr size_t kMostPayloadBytes = kCallsInAFrame * sizeof(ProbedCall);

// A frame is a payload between two copies of this, so that the last one can be found from the file's end.
struct Edge {
  enum Kind : uint32_t { kRank = 1, kGroup, kCalls };

  Kind kind = kRank;
  uint32_t payload_bytes = 0;
  uint64_t rows = 0;

  static Edge at_start_of(std::string_view bytes) {
    Edge edge;
    if (bytes.size() >= sizeof edge) std::memcpy(static_cast<void*>(&edge), bytes.data(), sizeof edge);
    return edge;
  }
  [[nodiscard]] size_t frame_bytes() const { return payload_bytes + (2 * sizeof(Edge)); }
  bool operator==(const Edge&) const = default;
};
constexpr size_t kMostFrameBytes = kMostPayloadBytes + (2 * sizeof(Edge));

struct Frame : Edge {
  std::string_view payload;
};

std::string first_line() { return formats::kCallLog.tag() + '\n'; }

std::string frame(Edge::Kind kind, std::string_view payload, uint64_t rows) {
  const Edge edge{kind, static_cast<uint32_t>(payload.size()), rows};
  const std::string_view bytes(reinterpret_cast<const char*>(&edge), sizeof edge);
  return std::string(bytes).append(payload).append(bytes);
}

std::string as_json(const auto& value) { return json_line(nlohmann::json(value)); }

// Nothing unless a whole one is there.
std::optional<Frame> frame_at_start_of(std::string_view bytes) {
  const Edge edge = Edge::at_start_of(bytes);
  if (edge.payload_bytes == 0 || edge.frame_bytes() > std::min(bytes.size(), kMostFrameBytes) ||
      Edge::at_start_of(bytes.substr(edge.frame_bytes() - sizeof edge)) != edge) {
    return std::nullopt;
  }
  return Frame{edge, bytes.substr(sizeof edge, edge.payload_bytes)};
}

template <class T>
std::optional<T> decode(const Frame& frame) try {
  const auto value = decode_shared<T>(frame.payload);
  return is_sound(value) ? std::optional(value) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

std::string read_at(std::ifstream& file, uint64_t offset, size_t count) {
  std::string bytes(count, '\0');
  file.clear();
  file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes));
  bytes.resize(file.gcount());
  return bytes;
}

// The bytes of the frame at `offset`, if that is one.
std::string read_frame_at(std::ifstream& file, uint64_t offset) {
  const Edge edge = Edge::at_start_of(read_at(file, offset, sizeof(Edge)));
  return read_at(file, offset, std::min(edge.frame_bytes(), kMostFrameBytes));
}

struct Content {
  std::optional<ProbedRank> rank;
  std::map<uint16_t, ProbedGroup> groups;
  std::vector<ProbedCall> calls;

  // False if it is damaged.
  bool add(const Frame& frame) {
    if (!rank) return frame.kind == Edge::kRank && (rank = decode<ProbedRank>(frame)).has_value();
    if (frame.kind == Edge::kGroup) {
      const std::optional<ProbedGroup> group = decode<ProbedGroup>(frame);
      if (group) groups.try_emplace(group->row, *group);
      return group.has_value();
    }
    if (frame.kind != Edge::kCalls || frame.payload.size() % sizeof(ProbedCall) != 0) return false;
    for (size_t at = 0; at < frame.payload.size(); at += sizeof(ProbedCall)) {
      ProbedCall call;
      std::memcpy(static_cast<void*>(&call), &frame.payload[at], sizeof call);
      if (!groups.contains(call.group) || !is_sound(call, groups.at(call.group)) || call.end == 0ns)
        return false;
      calls.push_back(call);
    }
    return true;
  }
};

}  // namespace

std::string open_call_log(const ProbedRank& rank, uint64_t rows) {
  return first_line() + frame(Edge::kRank, as_json(rank), rows);
}

std::string log_group(const ProbedGroup& group, uint64_t rows) {
  return frame(Edge::kGroup, as_json(group), rows);
}

std::string log_calls(std::span<const ProbedCall> calls, uint64_t rows) {
  std::string bytes;
  while (!calls.empty()) {
    const auto part = calls.first(std::min(calls.size(), kCallsInAFrame));
    calls = calls.subspan(part.size());
    bytes += frame(Edge::kCalls, {reinterpret_cast<const char*>(part.data()), part.size_bytes()},
                   rows - calls.size());
  }
  return bytes;
}

std::optional<CallLogEnd> find_call_log_end(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const auto size = static_cast<uint64_t>(file.tellg());
  const std::string line = first_line();
  const std::string head = read_at(file, 0, line.size());
  // A newer release's log counts as that of another ring, and is therefore not written over.
  if (formats::kCallLog.version_in(head) > formats::kCallLog.version) return CallLogEnd{.bytes = size};
  if (head != line) return std::nullopt;
  const std::string opening = read_frame_at(file, line.size());
  const std::optional<Frame> first = frame_at_start_of(opening);
  const std::optional<ProbedRank> rank = first ? decode<ProbedRank>(*first) : std::nullopt;
  if (!rank) return std::nullopt;

  const Edge last = Edge::at_start_of(read_at(file, size - sizeof(Edge), sizeof(Edge)));
  if (last.frame_bytes() < size && frame_at_start_of(read_frame_at(file, size - last.frame_bytes())))
    return CallLogEnd{rank->ring, last.rows, size};

  CallLogEnd end{.ring = rank->ring, .bytes = line.size()};
  while (const std::optional<Edge> whole = frame_at_start_of(read_frame_at(file, end.bytes))) {
    end.rows = whole->rows;
    end.bytes += whole->frame_bytes();
  }
  return end;
}

Reading read_call_log(const std::filesystem::path& path, EventSink& sink) try {
  Window window(open_text(path), 2 * kMostFrameBytes);
  const std::string line = first_line();
  const std::string_view head = window.peek(line.size());
  formats::kCallLog.refuse_newer(head);
  if (!head.starts_with(line))
    return Rejection{Rejection::kBrokenTrace,
                     "a log of calls that is damaged. Copy it again in binary mode."};
  window.consume(line.size());
  Content content;
  while (const std::optional<Frame> next = frame_at_start_of(window.peek(kMostFrameBytes))) {
    if (!content.add(*next)) break;
    window.consume(next->frame_bytes());
  }
  std::string damage;
  if (!window.text().empty() || !window.source().fault().empty()) {
    damage = fmt::format(
        "the log of calls is cut off or damaged at byte {}. Kept {}. If a collector is writing it, try "
        "again.",
        window.offset(), counted(std::ssize(content.calls), "call"));
  }
  if (content.calls.empty() && !damage.empty()) return Rejection{Rejection::kBrokenTrace, damage};
  if (content.calls.empty()) return Rejection{Rejection::kCompanion, "the log of a rank that ended no call."};

  std::map<uint16_t, Group> groups;
  for (const auto& [row, group] : content.groups) groups[row] = group_of(group, content.rank->world_size);
  const Nanos time_base = content.calls.front().start;
  std::vector traces{trace_calls(*content.rank, groups, std::move(content.calls), time_base, sink)};
  traces.front().header.cut_short = !damage.empty();
  traces.front().header.damage = std::move(damage);
  return traces;
} catch (const std::system_error& error) {
  return cannot_read(error);
}

}  // namespace lockstep::parse
