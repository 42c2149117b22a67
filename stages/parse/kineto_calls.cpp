#include "stages/parse/kineto_calls.h"

#include <charconv>
#include <cmath>

#include "core/text.h"
#include "stages/parse/classify.h"
#include "stages/parse/json_items.h"
#include "stages/parse/json_text.h"

namespace lockstep::parse {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 56;

std::string_view token_of(const RawEvent& event, std::string_view key) { return first_value(event.arg(key)); }

int64_t integer_of(const RawEvent& event, std::string_view key) {
  return leading_integer(event.arg(key)).value_or(-1);
}

ByteCount size_of(int64_t elements, std::string_view type) {
  const int bytes = element_bytes(type);
  return elements < 0 || elements > kMaxElements || bytes == 0 ? kUnknownSize : ByteCount(elements * bytes);
}

ByteCount tensor_size(std::string_view shape, std::string_view type) {
  if (!shape.starts_with('[')) return kUnknownSize;
  int64_t elements = 1;
  for (const std::string_view word : split(shape.substr(1), ",] \t\r\n")) {
    const auto extent = leading_integer(word);
    if (!extent || __builtin_mul_overflow(elements, *extent, &elements)) return kUnknownSize;
  }
  return size_of(elements, type);
}

// From the inputs' shapes, which traces have when recorded with `record_shapes`. A coalesced call has
// several.
ByteCount size_from_shapes(const RawEvent& event) {
  const std::vector<std::string_view> shapes = items_of(token_of(event, "Input Dims"));
  const std::vector<std::string_view> types = items_of(token_of(event, "Input type"));
  ByteCount total = kUnknownSize;
  for (size_t i = 0; i < std::min(shapes.size(), types.size()); ++i) {
    const ByteCount size = tensor_size(shapes[i], types[i]);
    if (size == kUnknownSize || total.value > kMaxElements) break;
    total = ByteCount(std::max<int64_t>(total.value, 0) + size.value);
  }
  return total;
}

// PyTorch counts splits in rows or in elements, depending on the call, so only their shares are of use.
std::vector<int64_t> splits_of(const RawEvent& event, ByteCount size) {
  std::vector<int64_t> splits;
  int64_t total = 0;
  for (const std::string_view word : split(token_of(event, "In split size"), "\"[], \t\r\n")) {
    const int64_t share = parse_integer(word).value_or(-1);  // "..." if the list was shortened
    if (share < 0 || __builtin_add_overflow(total, share, &total)) return {};
    splits.push_back(share);
  }
  if (total == 0 || size.value % total != 0 || std::ranges::count(splits, splits[0]) == std::ssize(splits))
    return {};
  for (int64_t& share : splits) share *= size.value / total;
  return splits;
}

// Gloo has no record of its own, but the operator's inputs are the tensors, the group, the peer and the tag.
TraceRank peer_of(const RawEvent& event, Op op) {
  int64_t peer = -1;
  const std::string_view name = unquoted(event.name);
  if (const TraceRank named = peer_in_name(name); named != kNoRank) return named;
  if (is_one_of(name, {"c10d::send", "c10d::recv_"})) {
    const std::vector<std::string_view> inputs = split(token_of(event, "Concrete Inputs"), ",");
    if (inputs.size() == 4) peer = leading_integer(trim(inputs[2])).value_or(-1);
  } else if (op == Op::kSend || op == Op::kRecv) {
    peer = integer_of(event, op == Op::kRecv ? "Src Rank" : "Dst Rank");
  }
  return peer >= 0 && peer < kMaxRanks ? TraceRank::at(peer) : kNoRank;
}

}  // namespace

RankSet parse_rank_list(std::string_view text, int32_t size) {
  std::vector<TraceRank> ranks;
  bool shortened = false;
  for (const std::string_view word : split(text, "\"[], \t\r\n")) {
    const auto rank = leading_integer(word);
    if (word == "...") {
      shortened = true;
    } else if (rank && *rank >= 0 && *rank < kMaxRanks) {
      ranks.emplace_back(static_cast<int32_t>(*rank));
    } else {
      return {};
    }
  }
  if (!shortened) return RankSet(std::move(ranks));

  if (ranks.size() < 2) return {};
  RankSet regular = RankSet::strided(ranks[0].value, ranks[1].value - ranks[0].value, size);
  const bool agrees = std::ranges::all_of(ranks, [&](TraceRank rank) { return regular.contains(rank); });
  return agrees ? std::move(regular) : RankSet();
}

TraceRank peer_in_name(std::string_view name) {
  if (!starts_with_any(name, {"nccl:send ", "nccl:recv "})) return kNoRank;
  const std::vector<std::string_view> words = split(name, " <->");
  const int64_t peer = words.size() == 3 ? parse_integer(words[2]).value_or(-1) : -1;
  return peer >= 0 && peer < kMaxRanks ? TraceRank::at(peer) : kNoRank;
}

float sm_coverage_of(const RawEvent& kernel) {
  std::string_view text = kernel.arg("blocks per SM");
  if (text.starts_with('"')) text.remove_prefix(1);
  float blocks = -1;
  std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), blocks);
  // Kineto divides by 0 when it does not know the device.
  return std::isfinite(blocks) && blocks >= 0 ? std::min(blocks, 1.0F) : -1;
}

int32_t CallArgsReader::read(const RawEvent& event, Role role, TraceInfo& info) {
  CallArgs args;
  if (const std::string_view name = token_of(event, "Collective name"); !name.empty()) {
    args.op = classify_op(name);
    args.size = size_of(integer_of(event, "In msg nelems"), token_of(event, "dtype"));
    if (args.op == Op::kAllToAll && args.size.value > 0) args.splits = splits_of(event, args.size);
  } else if (role != Role::kCommOperator) {  // an operator's first input may be the output buffer
    args.size = size_from_shapes(event);
  }
  args.group = mention_group(event);
  args.sequence = std::max<int64_t>(-1, integer_of(event, "Seq"));

  if (const int64_t size = integer_of(event, "Group size"); args.group < 0 && size > 0 && size <= kMaxRanks)
    args.group_size = static_cast<int32_t>(size);
  if (role == Role::kCommunication) args.sm_coverage = sm_coverage_of(event);

  args.peer = peer_of(event, args.op);
  if (args.op == Op::kOther && args.size == kUnknownSize && args.group < 0 && args.peer == kNoRank &&
      args.group_size == 0 && args.sm_coverage < 0) {
    return -1;
  }
  info.call_args.push_back(std::move(args));
  return static_cast<int32_t>(info.call_args.size() - 1);
}

int32_t CallArgsReader::mention_group(const RawEvent& event) {
  const std::string_view name = token_of(event, "Process Group Name");
  const auto ranks = [&] { return token_of(event, "Process Group Ranks"); };
  // Traces from early 2024 list the ranks and have no name.
  const std::string_view token = unquoted(name).empty() ? ranks() : name;
  if (unquoted(token).empty()) return -1;

  auto known = mentioned_by_token_.find(token);
  if (known == mentioned_by_token_.end()) {
    budget_.add(token.size() + token_of(event, "Process Group Description").size());
    known = mentioned_by_token_.emplace(token, static_cast<int32_t>(mentioned_.size())).first;
    mentioned_.push_back({.name = decode_scalar(name),
                          .description = decode_scalar(token_of(event, "Process Group Description")),
                          .backend = Backend::kDevice});
  }

  Group& group = mentioned_[known->second];
  if (group.members.empty()) {
    const int64_t size = integer_of(event, "Group size");
    if (size > 0 && size <= kMaxRanks) group.size = static_cast<int32_t>(size);
    group.members = parse_rank_list(ranks(), group.size);
    if (group.members.empty()) {
      group.members = RankSet::strided(integer_of(event, "Global rank start"),
                                       integer_of(event, "Global rank stride"), group.size);
    }
    if (!group.members.empty()) group.size = group.members.size();
  }
  return known->second;
}

void CallArgsReader::resolve_groups(TraceInfo& info) const {
  std::map<std::string, size_t> declared;
  for (size_t row = 0; row < info.groups.size(); ++row) declared.emplace(info.groups[row].name, row);

  std::vector<int32_t> rows;
  for (const Group& group : mentioned_) {
    const auto found = group.name.empty() ? declared.end() : declared.find(group.name);
    const size_t row = found == declared.end() ? info.groups.size() : found->second;
    if (found == declared.end()) info.groups.push_back(group);
    if (info.groups[row].members.empty()) info.groups[row] = group;
    rows.push_back(static_cast<int32_t>(row));
  }
  for (CallArgs& args : info.call_args) {
    if (args.group >= 0) args.group = rows[args.group];
  }
}

}  // namespace lockstep::parse
