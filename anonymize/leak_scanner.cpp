#include "anonymize/leak_scanner.h"

#include <fmt/core.h>
#include <link.h>

#include <cstring>
#include <span>

#include "anonymize/public_names.h"
#include "anonymize/secret_shapes.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

constexpr size_t kShortestNeedle = 3;
// A shorter number is too likely to be a thread's or a group's as well.
constexpr size_t kShortestNumber = 6;

struct Word {
  size_t begin = 0;
  size_t end = 0;
  uint64_t hash = 0;  // in any case
};

// The run of letters and digits at or after `from`; an empty one at the end.
[[gnu::always_inline]] inline Word next_word(std::string_view text, size_t from) {
  while (from < text.size() && !is_alphanumeric(text[from])) ++from;
  Word word{from, from};
  for (; word.end < text.size() && is_alphanumeric(text[word.end]); ++word.end)
    word.hash = (word.hash * 131) + (text[word.end] | ' ');
  return word;
}

// Thousands of hosts and files share their first word.
uint64_t hash_of(const Word& first, const Word& second) {
  return (first.hash * 0x9e3779b97f4a7c15) + second.hash;
}

// Searches the executable's constants: its messages, its site and its allow-list.
bool program_contains(std::string_view text) {
  const auto search = [](dl_phdr_info* program, size_t, void* sought) {
    const std::string_view needle = *static_cast<std::string_view*>(sought);
    for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      const auto* begin = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
      const char* constant = public_words_file().data();
      const bool has_constants = constant >= begin && constant < begin + segment.p_memsz;
      if (has_constants && memmem(begin, segment.p_memsz, needle.data(), needle.size()) != nullptr) return 1;
    }
    return -1;  // the program comes first, and its libraries do not count
  };
  thread_local std::set<std::string, std::less<>> found;  // an ordinary word comes up again and again
  if (found.contains(text)) return true;
  return dl_iterate_phdr(search, &text) == 1 && found.emplace(text).second;
}

bool names_someone(Subject subject) {
  return subject == Subject::kHost || subject == Subject::kJob || subject == Subject::kUser;
}

bool is_at(std::string_view text, size_t at, std::string_view needle) {
  const size_t end = at + needle.size();
  if (end > text.size() || (end < text.size() && is_alphanumeric(text[end]))) return false;
  // Times and counts are numbers too, so a number counts only as a string of its own.
  const bool is_quoted = (at == 0 || text[at - 1] == '"') && (end == text.size() || text[end] == '"');
  return lowercase(text.substr(at, needle.size())) == needle && (is_quoted || !parse_integer(needle));
}

}  // namespace

LeakScanner::LeakScanner(const Ledger& ledger) {
  for (const Entry& entry : ledger.entries()) {
    if (entry.fate == Fate::kKeptOnRequest) {
      const bool is_credit = entry.subject == Subject::kCredit || entry.subject == Subject::kHost;
      (is_credit ? credit_ : requested_) += lowercase(entry.text) + '\n';
    } else if (!entry.is_kept() && entry.subject != Subject::kPlace) {
      add(entry);
    }
  }
}

void LeakScanner::add(const Entry& entry) {
  const Word first = next_word(entry.text, 0);
  std::string text = lowercase(std::string_view(entry.text).substr(first.begin));
  while (!text.empty() && !is_alphanumeric(text.back())) text.pop_back();
  if (text.size() < (parse_integer(text) ? kShortestNumber : kShortestNeedle)) return;
  first_words_.set(first.hash % first_words_.size());
  needles_.emplace(hash_of(first, next_word(entry.text, first.end)), Needle{std::move(text), entry.subject});
}

bool LeakScanner::is_harmless(std::string_view found, bool names_someone) const {
  const std::string lower = lowercase(found);
  const auto is_own = [](std::string_view text) {
    return program_contains(text) || program_contains(lowercase(text));
  };
  if (contains(credit_, lower) || is_own(found)) return true;
  const std::vector<std::string_view> words = split(found, " !#&'()*+,-./0123456789:<=>[]_{}");
  if (names_someone) return words.size() == 1 && lowercase(words.front()) == "rank";
  // Other names are often put together from the words that Lockstep puts together, as "rank 3" is.
  return contains(requested_, lower) || std::ranges::all_of(words, is_own);
}

std::optional<std::string> LeakScanner::find(std::string_view text) const {
  for (Word word = next_word(text, 0), next; word.begin < word.end; word = next) {
    next = next_word(text, word.end);
    const std::optional<Sighting> secret = secret_at(text, word.begin, word.end - word.begin);
    if (secret && !is_harmless(secret->text, true)) return std::string(secret->what);
    if (!first_words_[word.hash % first_words_.size()]) continue;
    for (const uint64_t hash : {hash_of(word, {}), hash_of(word, next)}) {
      for (auto [entry, end] = needles_.equal_range(hash); entry != end; ++entry) {
        const Needle& needle = entry->second;
        if (!is_at(text, word.begin, needle.text) ||
            is_harmless(text.substr(word.begin, needle.text.size()), names_someone(needle.subject))) {
          continue;
        }
        return fmt::format("one of the input's {}, which begins with '{}'", name_of(needle.subject),
                           needle.text.substr(0, 2));
      }
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::anonymize
