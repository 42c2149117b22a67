#include "tuning/search/recipe.h"

#include <fmt/core.h>

#include "anonymize/sha256.h"
#include "core/card_values.h"
#include "core/error.h"
#include "core/shell.h"
#include "core/text.h"
#include "stages/parse/card_reader.h"
#include "storage/whole_file.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

// As in CCL-Search: the first 60 characters of the description.
std::string workload_name(std::string_view description) {
  constexpr int kLength = 60;
  size_t end = 0;
  for (int characters = 0; end < description.size(); ++end) {
    const bool starts_character = (static_cast<uint8_t>(description[end]) & 0xc0) != 0x80;
    if (starts_character && ++characters > kLength) break;
  }
  return description.empty() ? "run" : std::string(trim(description.substr(0, end)));
}

}  // namespace

Recipe read_recipe(const fs::path& card) {
  parse::CardReading reading = parse::read_card(card);
  if (!reading.error.empty()) throw UsageError(fmt::format("{}: {}", card.string(), reading.error));
  const CardValues values(reading.card);
  const fs::path script = values.text(CardKey::kRunScript);
  if (script.empty()) {
    throw UsageError(fmt::format(
        "{} names no script to run. Add `run_script: FILE` to Model-executor.framework.", card.string()));
  }
  // CCL-Search resolves it from where it was started, which for its own cards is the folder above them.
  const fs::path home = fs::canonical(fs::absolute(card).parent_path());
  for (const fs::path& directory : {home, home.parent_path(), fs::current_path()}) {
    const fs::path path = directory / script;
    if (std::error_code ignored; !fs::is_regular_file(path, ignored)) continue;
    return {.card = std::move(reading.card),
            .card_digest = anonymize::sha256_of_file(card),
            .name = workload_name(values.text(CardKey::kDescription)),
            .script = fs::canonical(path.parent_path()) / path.filename(),
            .directory = directory,
            .script_text = storage::read_file_if_any(path)};
  }
  const auto node =
      std::ranges::find(reading.outline, values.path(CardKey::kRunScript), &parse::CardNode::path);
  throw UsageError(fmt::format(
      "{}:{}: the run_script {} does not exist. Give its path from the card's folder.", card.string(),
      node == reading.outline.end() ? 1 : node->key.line, (home / script).string()));
}

std::vector<std::string> Recipe::doubts() const {
  if (!contains(script_text, "\r\n")) return {};
  return {fmt::format(
      "{} has Windows line ends, and bash takes each carriage return for part of a word. If trials fail, "
      "run `sed -i 's/\\r$//' {}`, and search again with another --out.",
      script.string(), quoted_if_needed(script.native()))};
}

void Recipe::require_same_script() const {
  if (storage::read_file_if_any(script) == script_text) return;
  throw Error(
      fmt::format("{} has changed during the search, so later trials would not compare. Put it back (each "
                  "trial has a copy), or choose another --out.",
                  script.string()));
}

std::string Recipe::launch_script(const Variables& variables, std::string_view copy) const {
  std::string exports;
  for (const auto& [variable, value] : variables)
    exports += fmt::format("export {}={}\n", variable, single_quoted(value));
  return fmt::format(R"sh(#!/usr/bin/env bash
# Runs this trial again. The traces go to $TRACE_DIR, or else to a new temporary folder.
set -eu
{exports}TRACE_DIR=$(realpath -m -- "${{TRACE_DIR:-$(mktemp -d)}}")
export TRACE_DIR
mkdir -p "$TRACE_DIR"
echo "Traces go to $TRACE_DIR" >&2

# The original may need the files beside it, so the copy runs only if the original has changed or gone.
copy=$(dirname "$(realpath -- "${{BASH_SOURCE[0]}}")")/{copy}
script={script}
cmp -s "$script" "$copy" || script=$copy
cd {directory} 2>/dev/null || cd "$TRACE_DIR"
exec bash "$script"
)sh",
                     fmt::arg("exports", exports), fmt::arg("copy", copy),
                     fmt::arg("script", single_quoted(script.string())),
                     fmt::arg("directory", single_quoted(directory.string())));
}

Variables variables_of(const Config& config, const Space& space) {
  Variables variables;
  for (const auto& [key, text] : settings_of(config, space)) variables[variable_of(key)] = text;
  return variables;
}

}  // namespace lockstep::search
