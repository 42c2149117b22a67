#include "pipeline/sharing/leak_scan.h"

#include <fmt/core.h>

#include <ranges>

#include "core/text.h"
#include "core/threads.h"
#include "stages/parse/byte_source.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// An archive for `serialize` that sees every string, so that no field can be forgotten here.
template <class Visit>
struct TextWalker {
  Visit visit;

  void operator()(auto&... values) { (walk(values), ...); }

  template <class T>
  void walk(T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      visit(value);
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      return;
    } else if constexpr (std::ranges::range<T>) {
      for (auto& item : value) walk(item);
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { value.has_value(); }) {
      if (value) walk(*value);
    } else {
      value.serialize(*this);
    }
  }
};

void for_each_text(auto& record, auto visit) { TextWalker<decltype(visit)>{visit}.walk(record); }

}  // namespace

LeakScan::LeakScan(const anonymize::Ledger& ledger) : ledger_(ledger), scanner_(ledger) {
  for (const anonymize::Entry& entry : ledger.entries()) {
    if (entry.is_kept())
      scan_text(entry.text, fmt::format("one of the {} that are kept", name_of(entry.subject)));
  }
}

void LeakScan::scan_text(std::string_view text, std::string_view where) const {
  if (const std::optional<std::string> what = scanner_.find(text)) {
    throw Leak(fmt::format(
        "nothing was published, because {} holds {}. Keep less, or drop that, in a --policy file.", where,
        *what));
  }
}

void LeakScan::scan(RunResult& run) const {
  for_each_text(run, [this](const std::string& text) { scan_text(text, "the results of a run"); });
}

void LeakScan::scan(Manifest& manifest) const {
  for_each_text(manifest, [this](const std::string& text) { scan_text(text, "the plan of a run"); });
}

// No string that is looked for spans two lines, and each of our files has lines of bounded length.
void LeakScan::scan_file(const fs::path& file, const std::string& name) const {
  constexpr size_t kBlockBytes = size_t{256} << 10;
  const std::unique_ptr<parse::ByteSource> source = parse::open_text(file);
  std::string text;
  std::vector<char> block(kBlockBytes);
  while (const size_t size = source->read(block)) {
    const std::string_view fresh(block.data(), size);
    const size_t whole_lines = fresh.rfind('\n') + 1;
    text += fresh.substr(0, whole_lines);
    if (whole_lines > 0) scan_text(std::exchange(text, {}), name);
    text += fresh.substr(whole_lines);
  }
  scan_text(text, name);
}

void LeakScan::scan_folder(const fs::path& folder, int threads) const {
  const std::vector<fs::path> files{fs::recursive_directory_iterator(folder),
                                    fs::recursive_directory_iterator()};
  parallel_for(files.size(), threads, [&](size_t i) {
    const std::string name = files[i].lexically_relative(folder);
    scan_text(name, "the name of a file");
    if (fs::is_regular_file(files[i]) && !is_one_of(files[i].extension().string(), {".h5", ".sealed"}))
      scan_file(files[i], name);
  });
}

std::string LeakScan::report() const {
  return fmt::format("{}Scanned the output for {} and the usual shapes of secrets, and found none.\n",
                     ledger_.summary(), counted(static_cast<int64_t>(scanner_.strings()), "hidden string"));
}

}  // namespace lockstep::pipeline
