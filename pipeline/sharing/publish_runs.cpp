#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/dates.h"
#include "pipeline/analyse.h"
#include "pipeline/planned_runs.h"
#include "pipeline/sharing/claims.h"
#include "pipeline/sharing/conceal_plan.h"
#include "pipeline/sharing/public_folder.h"
#include "pipeline/sharing/sharing.h"
#include "pipeline/upkeep/cleanup.h"
#include "pipeline/upkeep/merge.h"
#include "pipeline/upkeep/regressions.h"
#include "storage/record_shard.h"
#include "storage/shard.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;

// It keeps the reader's version and the part. Its events count from another origin than those of a shard that
// was public from the start, so it must not have that one's name.
std::string public_name(const std::string& shard, const Concealer& concealer) {
  const std::string digest = ShardCache::digest_of(shard);
  const std::string reader = shard.substr(digest.size(), shard.find('-', digest.size() + 1) - digest.size());
  return fmt::format("{}{}-s{}-{}-copy{}", concealer.digest(digest), reader, storage::kShardVersion,
                     concealer.id(), shard.substr(shard.find('.')));
}

PublicSinks shards_in(const fs::path& directory, const Concealer& concealer) {
  const auto write_trace = [directory, &concealer](const ShardSource& source, const Manifest&, TraceRank,
                                                   size_t, const Trace& trace) {
    std::string name = public_name(source.shard, concealer);
    storage::ShardWriter writer(directory / name);
    for (const Table table : kTables) {
      for (std::span<const Event> rest = trace.events[table]; !rest.empty();) {
        const size_t rows = std::min(rest.size(), EventSink::kChunkRows);
        writer.append(table, rest.first(rows));
        rest = rest.subspan(rows);
      }
    }
    writer.commit(trace);
    return name;
  };
  const auto write_dump = [directory, &concealer](const DumpSource& dump, const RankRecord& record) {
    std::string name = public_name(dump.source.shard, concealer);
    storage::write_dump_shard(directory / name, record);
    return name;
  };
  return {write_trace, write_dump};
}

class Publisher {
 public:
  Publisher(const SharingRequest& request, Concealer& concealer, PlannedRuns& internal)
      : request_(request),
        concealer_(concealer),
        internal_(internal),
        folder_(request.out),
        public_(request.out, concealer),
        held_(read_holdings(request.out)),
        cache_(OutputFolder::shard_directory(request.out), concealer) {}

  Shared run() && {
    public_.reveal(held_);
    for (size_t i = 0; i < held_.runs.size(); ++i)
      agenda_.items.emplace_back(std::move(held_.runs[i]), std::move(held_.entries[i]));
    public_.conceal(agenda_);
    try {
      for (size_t i = 0; i < internal_.manifests().size(); ++i) add(i);
    } catch (const Error&) {
      public_.withdraw();
      throw;
    }
    return conclude();
  }

 private:
  void add(size_t position) {
    const RunResult original = internal_.analyse_as_stored(position);
    Manifest& manifest = internal_.manifests()[position];
    conceal_run(manifest, internal_.cache(), concealer_, request_.threads,
                shards_in(cache_.directory(), concealer_));
    if (!original.cause_model.empty()) {
      write_model(kept_model_path(request_.out, original.cause_model),
                  read_model(kept_model_path(request_.path, original.cause_model)).trees);
    }

    Assignment assignment{manifest, all_parts(held_.user_metrics), original.cause_model};
    assignment.parts.run = manifest.run.name;
    assignment.parts.calls = true;
    assignment.parts.reasons = {"it was published"};
    SoloExchange alone;
    append(analysed_, analyse_runs({alone, request_.threads}, {&assignment, 1},
                                   {cache_, held_.user_metrics, nullptr, request_.out}, {})
                          .runs);
    require_same_results(original, analysed_.back().result);

    const auto known = std::ranges::find(agenda_.items, manifest.run.name, &Item::name);
    Item& item = known == agenda_.items.end() ? agenda_.items.emplace_back() : *known;
    if (item.stored && item.stored->location != manifest.run.location &&
        digests_of({&*item.stored, 1}) != digests_of({&manifest.run, 1})) {
      throw Error(fmt::format(
          "{} has another run that is called '{}', as {}. Forget that one first, or choose another --out.",
          request_.out.string(), original.name, item.name()));
    }
    item.manifest = std::move(manifest);
    item.is_found = true;
    item.redo = assignment.parts;
    places_[item.name()] = internal_.held().entries[position].places;
  }

  Shared conclude() {
    std::ranges::sort(agenda_.items, {}, &Item::name);
    std::ranges::sort(analysed_, {},
                      [](const AnalysedRun& run) -> const std::string& { return run.result.name; });
    merge_results(agenda_, std::move(analysed_), held_.user_metrics, work_);

    Edition edition{.results = {describe_metrics(held_.user_metrics)},
                    .user_metrics = held_.user_metrics,
                    .repairs = std::move(held_.repairs),
                    .window = dashboards::Window::parse("all")};
    for (Item& item : agenda_.items) {
      if (item.is_found) item.entry.places = places_.at(item.name());
      edition.results.runs.push_back(std::move(*item.stored));
      edition.entries.push_back(std::move(item.entry));
    }
    edition.regressions = find_regressions(edition.results.runs);
    work_.finished_at = current_time();
    work_.is_complete = true;

    Shared shared{.redactions = public_.publish(folder_, edition, work_)};
    prune_shards(request_.out, edition.results.runs, edition.entries,
                 FileIndex(request_.out, &concealer_.key()));
    for (RunResult& run : edition.results.runs) {
      if (places_.contains(run.name)) shared.runs.push_back(std::move(run));
    }
    return shared;
  }

  const SharingRequest& request_;
  Concealer& concealer_;
  PlannedRuns& internal_;
  Work work_{.started_at = current_time()};
  OutputFolder folder_;
  PublicFolder public_;
  Holdings held_;
  ShardCache cache_;
  Agenda agenda_;
  std::vector<AnalysedRun> analysed_;
  std::map<std::string, std::vector<uint64_t>> places_;  // of the runs that were added
};

}  // namespace

Shared publish_runs(const SharingRequest& request) {
  Concealer concealer(request.key_file, request.policy_file, request.out);
  OutputFolder::require(request.path);
  if (PublicFolder::is_one(request.path))
    throw UsageError(fmt::format("{} is public already. Give the internal folder.", request.path.string()));
  refuse_secrets_within(request.out, {request.path});
  PublicFolder::refuse_other_files(request.out);
  PlannedRuns internal(request.path, concealer, request.threads, request.runs);
  return Publisher(request, concealer, internal).run();
}

}  // namespace lockstep::pipeline
