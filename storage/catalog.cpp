#include "storage/catalog.h"

#include <set>

#include "core/formats.h"
#include "core/threads.h"
#include "storage/columns.h"
#include "storage/records.h"
#include "storage/shard_draft.h"

namespace lockstep::storage {
namespace {

namespace fs = std::filesystem;

constexpr auto kRunSchema = [](auto& column) {
  column("name", &RunEntry::name);
  column("fingerprint", &RunEntry::fingerprint);
  column("diagnosis_version", &RunEntry::diagnosis_version);
  column("has_hosts_file", &RunEntry::has_hosts_file);
  column("last_seen", &RunEntry::last_seen);
};

constexpr auto kRankSchema = [](auto& column) {
  column("rank", &RankEntry::rank);
  column("origin", &RankEntry::origin);
  column("events", &RankEntry::events);
  column("whole", &RankEntry::whole);
  column("calls_file", &RankEntry::calls_file);
};

constexpr auto kCaptureSchema = [](auto& column) {
  column("shard", &CaptureEntry::shard);
  column("shift", &CaptureEntry::shift);
  column("clock_offset", &CaptureEntry::clock_offset_ns);
  column("clock_drift", &CaptureEntry::clock_drift);
};

constexpr auto kStepSchema = [](auto& column) {
  column("step", &StepEntry::id, &StepId::number);
  column("repeat", &StepEntry::id, &StepId::repeat);
  column("capture", &StepEntry::capture);
  column("begin", &StepEntry::mark, &Interval::begin);
  column("end", &StepEntry::mark, &Interval::end);
  column("measured", &StepEntry::measured);
};

constexpr auto kCallSchema = [](auto& column) {
  column("start", &CallRow::start);
  column("duration", &CallRow::duration);
  column("wait", &CallRow::wait);
  column("size", &CallRow::size);
  column("group", &CallRow::group);
  column("key", &CallRow::key);
  column("step", &CallRow::step, &StepId::number);
  column("repeat", &CallRow::step, &StepId::repeat);
  column("peer", &CallRow::peer);
  column("group_size", &CallRow::group_size);
  column("members", &CallRow::members);
  column("op", &CallRow::op);
  column("timed", &CallRow::timed);
  column("complete", &CallRow::complete);
};

// The lists of all `owners` follow one another in one table, beside their lengths. Returns those rows.
template <class Owner, class Row>
std::vector<Row> write_lists(const Node& root, const std::string& name, const std::vector<Owner>& owners,
                             std::vector<Row> Owner::* list, TextList& texts, auto schema) {
  std::vector<Row> rows;
  for (const Owner& owner : owners) append(rows, owner.*list);
  const std::vector<uint64_t> lengths =
      project(owners, [list](const Owner& owner) -> uint64_t { return (owner.*list).size(); });
  root.append(name + "_lengths", element_type<uint64_t>(), std::as_bytes(std::span(lengths)));
  if constexpr (std::is_arithmetic_v<Row>) {
    root.append(name, element_type<Row>(), std::as_bytes(std::span(rows)));
  } else {
    append_records(root, name, std::span<const Row>(rows), texts, schema);
  }
  return rows;
}

template <class Owner, class Row>
void deal_out(const Node& root, const std::string& name, std::vector<Row> rows, std::vector<Owner>& owners,
              std::vector<Row> Owner::* list) {
  const std::vector<std::byte> lengths = root.read(name + "_lengths", element_type<uint64_t>());
  if (lengths.size() != owners.size() * sizeof(uint64_t)) throw StorageError("a list is missing");
  std::span<Row> rest(rows);
  for (size_t i = 0; i < owners.size(); ++i) {
    uint64_t length = 0;
    std::memcpy(&length, &lengths[i * sizeof length], sizeof length);
    if (length > rest.size()) throw StorageError("a list is cut short");
    std::ranges::move(rest.first(length), std::back_inserter(owners[i].*list));
    rest = rest.subspan(length);
  }
}

uint64_t hash_calls(std::span<const RankCalls> ranks) {
  uint64_t hash = formats::kCatalog.version;
  for (const auto& [rank, calls] : ranks) {
    hash = hash_combine(hash, rank.value, calls.size());
    for (const CallRow& call : calls) {
      const auto fold = [&](const char* /*name*/, auto... members) {
        using Field = FieldOf<CallRow, decltype(members)...>;
        if constexpr (SpelledEnum<Field>) {
          hash = hash_combine(hash, field_of(call, members...));
        } else {
          hash = hash_combine(hash, Cell<Field>::to_stored(field_of(call, members...)));
        }
      };
      kCallSchema(fold);
    }
  }
  return hash;
}

std::string dataset_of(TraceRank rank) { return fmt::format("rank{}", rank.value); }

}  // namespace

uint64_t RunEntry::fingerprint_of(const RunResult& run) {
  uint64_t hash = hash_combine(0, run.captured_at.count());
  for (const InputRow& input : run.inputs)
    hash = hash_combine(hash, hash_text(input.digest), input.part, input.rank.value);
  return hash;
}

const RunEntry* Catalog::find(const RunResult& run) const {
  const auto found = std::ranges::lower_bound(runs, run.name, {}, &RunEntry::name);
  const bool fits =
      found != runs.end() && found->name == run.name && found->fingerprint == RunEntry::fingerprint_of(run);
  return fits ? &*found : nullptr;
}

void write_catalog(const fs::path& path, const Catalog& catalog) {
  ShardDraft draft(path);
  draft.write([&](const Node& root) {
    root.set_attribute(".", "version", formats::kCatalog.version);
    TextList texts;
    append_records(root, "runs", std::span(catalog.runs), texts, kRunSchema);
    const std::vector<RankEntry> ranks =
        write_lists(root, "ranks", catalog.runs, &RunEntry::ranks, texts, kRankSchema);
    write_lists(root, "captures", ranks, &RankEntry::captures, texts, kCaptureSchema);
    write_lists(root, "steps", ranks, &RankEntry::steps, texts, kStepSchema);
    write_lists(root, "places", catalog.runs, &RunEntry::places, texts, nullptr);
    write_lists(root, "plans", catalog.runs, &RunEntry::plan, texts, nullptr);
    texts.write(root, "texts");
  });
  draft.commit();
}

Catalog read_catalog(const fs::path& path) {
  try {
    const Hdf5File file = Hdf5File::open(path);
    const Node root = file.root();
    formats::kCatalog.refuse_newer(root.integer_attribute("version"), path);
    const TextList texts = TextList::read(root, "texts");
    std::vector<RankEntry> ranks = read_records<RankEntry>(root, "ranks", texts, kRankSchema);
    deal_out(root, "captures", read_records<CaptureEntry>(root, "captures", texts, kCaptureSchema), ranks,
             &RankEntry::captures);
    deal_out(root, "steps", read_records<StepEntry>(root, "steps", texts, kStepSchema), ranks,
             &RankEntry::steps);
    Catalog catalog{read_records<RunEntry>(root, "runs", texts, kRunSchema)};
    deal_out(root, "ranks", std::move(ranks), catalog.runs, &RunEntry::ranks);
    deal_out(root, "places", read_column<uint64_t>(root, "places"), catalog.runs, &RunEntry::places);
    deal_out(root, "plans", read_column<uint8_t>(root, "plans"), catalog.runs, &RunEntry::plan);
    for (const RunEntry& run : catalog.runs) {
      if (!run.plan.empty()) formats::kPlan.refuse_newer(run.plan.back(), path);
    }
    return catalog;
  } catch (const StorageError&) {
    return {};
  }
}

std::string write_calls(const fs::path& directory, std::span<const RankCalls> ranks, int threads) {
  std::string name = fmt::format("{:016x}.h5", hash_calls(ranks));
  ShardDraft draft(directory / name);
  // The first write creates the file, which threads can then share.
  draft.write([](const Node& root) { root.set_attribute(".", "version", formats::kCatalog.version); });
  parallel_for(ranks.size(), threads, [&](size_t i) {
    if (ranks[i].calls.empty()) return;
    draft.write([&](const Node& root) {
      TextList none;
      append_records(root, dataset_of(ranks[i].rank), std::span(ranks[i].calls), none, kCallSchema);
    });
  });
  draft.commit();
  return name;
}

std::vector<CallRow> read_calls(const fs::path& file, TraceRank rank) {
  return read_records<CallRow>(Hdf5File::open(file).root(), dataset_of(rank), {}, kCallSchema);
}

void prune_calls(const fs::path& directory, const Catalog& catalog) {
  std::set<std::string_view> used;
  for (const RunEntry& run : catalog.runs) {
    for (const RankEntry& rank : run.ranks) used.insert(rank.calls_file);
  }
  std::error_code ignored;  // the results are published, and the next job tries again
  for (const fs::directory_entry& file : fs::directory_iterator(directory, ignored)) {
    if (!used.contains(file.path().filename().string())) fs::remove(file.path(), ignored);
  }
}

}  // namespace lockstep::storage
