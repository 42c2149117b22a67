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

// Whether `part` stands in `text`, and not within a longer word. The text may be all of the program's
// constants, and with them the gaps that AddressSanitizer leaves.
[[gnu::no_sanitize_address]] bool has_words(std::string_view text, std::string_view part) {
  for (size_t from = 0; from < text.size();) {
    const void* found = memmem(&text[from], text.size() - from, part.data(), part.size());
    if (found == nullptr) break;
    const size_t at = static_cast<const char*>(found) - text.data();
    const size_t end = at + part.size();
    if ((at == 0 || !is_letter(text[at - 1])) && (end == text.size() || !is_letter(text[end]))) return true;
    from = at + 1;
  }
  return false;
}

// The segment of the executable that has its messages, its site and its allow-list.
std::string_view program_constants() {
  const auto search = [](dl_phdr_info* program, size_t, void* constants) {
    for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      const auto* begin = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
      const char* known = public_words_file().data();
      if (segment.p_type == PT_LOAD && known >= begin && known < begin + segment.p_memsz)
        *static_cast<std::string_view*>(constants) = {begin, segment.p_memsz};
    }
    return 1;  // the program comes before its libraries
  };
  std::string_view constants;
  dl_iterate_phdr(search, &constants);
  return constants;
}

bool is_own(std::string_view text) {
  static const std::string_view constants = program_constants();
  thread_local std::set<std::string, std::less<>> found;  // an ordinary word comes up again and again
  if (found.contains(text)) return true;
  return (has_words(constants, text) || has_words(constants, lowercase(text))) && found.emplace(text).second;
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
    // A host may be called after its device.
    const bool is_open = entry.fate == Fate::kKept
                             ? entry.subject == Subject::kLabel || entry.subject == Subject::kCard
                             : entry.subject == Subject::kCredit || entry.subject == Subject::kHost;
    if (entry.is_kept() && (is_open || entry.fate == Fate::kKeptOnRequest)) {
      (is_open ? open_ : requested_) += lowercase(entry.text) + '\n';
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
  if (has_words(open_, lower) || is_own(found)) return true;
  const std::vector<std::string_view> words = split(found, " !#&'()*+,-./0123456789:<=>[]_{}");
  if (names_someone) return words.size() == 1 && lowercase(words.front()) == "rank";
  // Other names are often put together from the words that Lockstep puts together, as "rank 3" is.
  return is_public_text(found) || contains(requested_, lower) || std::ranges::all_of(words, is_own);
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
        const bool may_be_secret = needle.subject == Subject::kCard || needle.subject == Subject::kScript;
        return fmt::format("one of the input's {}, '{}'", name_of(needle.subject),
                           may_be_secret ? needle.text.substr(0, 3) + "..." : needle.text);
      }
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::anonymize
