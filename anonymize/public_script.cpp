#include "anonymize/public_script.h"

#include <fmt/core.h>

#include "anonymize/card_scrubber.h"
#include "anonymize/public_names.h"
#include "core/spellings.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

bool has_word(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words_of(name),
                             [words](std::string_view word) { return is_one_of(word, words); });
}

// Other options have dates, ports and ids for their numbers.
bool gives_size(std::string_view option, std::string_view value) {
  constexpr size_t kMostDigits = 6;
  return option.starts_with("--") && value.size() <= kMostDigits && parse_integer(value) &&
         is_public_text(option) &&
         has_word(option, {"nodes", "nnodes", "nproc", "ntasks", "gpus", "cpus", "tp", "pp", "dp", "ep", "cp",
                           "size", "degree", "len", "layers", "heads", "experts", "steps"});
}

// The words that take effect.
std::vector<std::string_view> words_in(std::string_view line) {
  line = trim(line);
  if (starts_with_any(line, {"#", "echo ", "printf "}) && !line.starts_with("#SBATCH")) return {};
  return split(line.substr(0, line.find('#', 1)), " \t;\\\"'");
}

}  // namespace

bool is_public_setting(std::string_view name, std::string_view value) {
  const bool names_site = has_word(name, {"id", "key", "host", "address", "root"});
  return is_communication_setting(lowercase(name)) && is_public_text(name) && !names_site && !value.empty() &&
         (parse_integer(value) || is_public_text(value)) && !contains_any(value, {":", "'"});
}

std::string public_script(std::string_view script, Ledger& ledger) {
  std::string kept = "# What may be published of a launch script. It does not launch the job.\n";
  for (const std::string_view line : split(script, "\r\n")) {
    std::vector<std::string> found;
    const std::vector<std::string_view> words = words_in(line);
    for (size_t i = 0; i < words.size(); ++i) {
      const size_t equals = words[i].find('=');
      const std::string_view name = words[i].substr(0, equals);
      const std::string_view next = name.starts_with("--") && i + 1 < words.size() ? words[i + 1] : "";
      const std::string_view value = equals == std::string_view::npos ? next : words[i].substr(equals + 1);
      if (is_public_setting(name, value)) found.push_back(fmt::format("export {}='{}'", name, value));
      if (gives_size(name, value)) found.push_back(fmt::format("# {}={}", name, value));
    }
    if (found.empty()) ledger.note({Subject::kScript, Fate::kDropped, std::string(trim(line))});
    for (const std::string& part : found) {
      ledger.note({Subject::kScript, Fate::kKept, part});
      kept += part + '\n';
    }
  }
  return kept;
}

}  // namespace lockstep::anonymize
