#include "pipeline/sharing/public_folder.h"

#include <fmt/core.h>

#include <charconv>

#include "core/formats.h"
#include "core/text.h"
#include "pipeline/sharing/conceal_plan.h"
#include "pipeline/sharing/leak_scan.h"
#include "pipeline/sharing/ledger_file.h"
#include "pipeline/upkeep/cleanup.h"
#include "pipeline/upkeep/stored_plan.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using anonymize::Entry;
using anonymize::Subject;
using storage::OutputFolder;

constexpr std::string_view kMark = ".policy";

std::string mark_of(const fs::path& folder) {
  return std::string(trim(storage::read_file_if_any(folder / kMark)));
}

std::vector<fs::path> files_in(const fs::path& directory) {
  std::error_code is_missing;
  return {fs::directory_iterator(directory, is_missing), fs::directory_iterator()};
}

}  // namespace

bool PublicFolder::is_one(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path / kMark, ignored);
}

void PublicFolder::refuse_internal_input(const fs::path& path) {
  throw UsageError(
      fmt::format("{} is a public folder, and this would put hosts and names in it. Use `lockstep process` "
                  "with --anonymize public and its --key-file, or choose another --out.",
                  path.string()));
}

void PublicFolder::refuse_other_files(const fs::path& path) {
  if (is_one(path) || fs::exists(path / OutputFolder::kResults)) return;
  for (const fs::path& file : files_in(path)) {
    const std::string name = file.filename();
    if (name.starts_with('.') || (OutputFolder::is_one(path) && (name == "cache" || fs::is_symlink(file))))
      continue;
    throw UsageError(fmt::format(
        "--out holds {}, which would be published with it. Give a new or empty folder.", file.string()));
  }
}

PublicFolder::PublicFolder(fs::path path, Concealer& concealer, bool only_looks)
    : path_(std::move(path)), concealer_(concealer), redactor_(concealer.redactor()) {
  refuse_other_policies();
  if (fs::exists(path_ / kLedgerFile) || fs::exists(path_ / OutputFolder::kResults)) {
    for (Entry& entry : read_ledger(path_, concealer.key())) redactor_.ledger().note(std::move(entry));
  }
  entries_on_disk_ = redactor_.ledger().take_news().size();
  if (only_looks) return;
  if (mark_of(path_).empty()) write_file(path_ / kMark, concealer.id() + '\n');
  fs::create_directories(Concealer::journal_of(path_));
}

void PublicFolder::refuse_other_policies() const {
  const std::string id = concealer_.id();
  const std::string mark = mark_of(path_);
  formats::kPublicPolicy.refuse_newer(mark, path_ / kMark);
  if (!mark.empty() && mark != id) {
    throw UsageError(
        fmt::format("{} was written with another key or policy file. Give those, or choose another --out.",
                    path_.string()));
  }
  const auto is_foreign = [&id](const fs::path& shard) { return !contains(shard.filename().native(), id); };
  if ((mark.empty() && fs::exists(path_ / OutputFolder::kResults)) ||
      fs::exists(FileIndex::plain_path(path_)) ||
      std::ranges::any_of(files_in(OutputFolder::shard_directory(path_)), is_foreign)) {
    throw UsageError(
        fmt::format("{} holds results or a cache of policy internal. Choose another --out; `lockstep "
                    "publish` makes a public folder from an internal one.",
                    path_.string()));
  }
}

void PublicFolder::reveal(Holdings& held) const {
  std::map<std::pair<Subject, std::string_view>, std::string_view> originals;
  for (const Entry& entry : redactor_.ledger().entries())
    originals[{entry.subject, entry.pseudonym}] = entry.text;
  const auto original = [&](Subject subject, const std::string& pseudonym) {
    const auto found = pseudonym.empty() ? originals.end() : originals.find({subject, pseudonym});
    return found == originals.end() ? pseudonym : std::string(found->second);
  };
  const auto reveal_place = [&](uint64_t& hash) {
    const std::string digits = original(Subject::kPlace, std::to_string(hash));
    std::from_chars(digits.data(), digits.data() + digits.size(), hash);
  };
  for (RunResult& run : held.runs) {
    change_names(run, original);
    reveal_place(run.location);
  }
  for (storage::RunEntry& entry : held.entries) std::ranges::for_each(entry.places, reveal_place);
}

void PublicFolder::conceal(std::span<Manifest> found, std::span<const SourceFile> files) {
  std::map<std::string_view, Nanos> origins;
  for (const SourceFile& file : files) origins[file.ingested.shard] = file.ingested.origin;
  for (Manifest& manifest : found)
    conceal_content(manifest, redactor_, [&](const ShardSource& source) { return origins.at(source.shard); });
}

void PublicFolder::conceal(Agenda& agenda) {
  for (Item& item : agenda.items) {
    if (item.manifest) conceal_names(item.manifest->run, redactor_);
    if (item.stored) conceal_names(*item.stored, redactor_);
    if (!item.warning.empty()) {
      item.warning = fmt::format(
          "{} lacks files that it had, and keeps the results of the whole. To analyse only "
          "the rest, add --force.",
          item.name());
    }
  }
  std::ranges::sort(agenda.items, {}, &Item::name);
}

// A piece that cannot be read was cut off by a crash, before its shard was written.
void PublicFolder::read_journal() {
  for (const fs::path& piece : files_in(Concealer::journal_of(path_))) {
    auto entries = anonymize::unseal_entries(concealer_.key(), storage::read_file_if_any(piece));
    for (Entry& entry : std::move(entries).value_or(std::vector<Entry>()))
      redactor_.ledger().note(std::move(entry));
  }
}

void PublicFolder::clear_journal() const {
  for (const fs::path& piece : files_in(Concealer::journal_of(path_))) fs::remove(piece);
}

std::string PublicFolder::publish(const OutputFolder& folder, Edition& edition, const Work& work) try {
  read_journal();
  std::vector<RunResult>& runs = edition.results.runs;
  for (size_t i = 0; i < runs.size(); ++i) {
    runs[i].location = redactor_.place(runs[i].location);
    for (uint64_t& place : edition.entries[i].places) place = redactor_.place(place);
  }

  const anonymize::Ledger& ledger = redactor_.ledger();
  const LeakScan scan(ledger);
  for (size_t i = 0; edition.has_changed && i < runs.size(); ++i) {
    scan.scan(runs[i]);
    if (std::optional<Manifest> plan = decode_plan(edition.entries[i].plan, {})) scan.scan(*plan);
  }
  // The ledger only grows, so it may be ahead of the results, but never behind.
  edition.inspect = [&](const fs::path& outputs) {
    scan.scan_folder(outputs);
    if (ledger.entries().size() != entries_on_disk_) write_ledger(path_, concealer_.key(), ledger);
    clear_journal();
  };
  pipeline::publish(folder, edition, work);
  edition.inspect = nullptr;
  return scan.report();
} catch (const Leak&) {
  withdraw();
  throw;
}

void PublicFolder::withdraw() const {
  const Holdings held = read_holdings(path_);
  prune_shards(path_, held.runs, held.entries, FileIndex());
  storage::prune_calls(OutputFolder::calls_directory(path_), {held.entries});
  clear_journal();
  if (fs::exists(path_ / OutputFolder::kResults)) return;
  // A new folder is set free, so that the mended policy file can be tried in it.
  fs::remove_all(OutputFolder::cache_directory(path_));
  fs::remove(path_ / kMark);
}

}  // namespace lockstep::pipeline
