#include "anonymize/scrubber.h"

#include "core/text.h"

namespace lockstep::anonymize {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kUser = "<user>";
constexpr std::string_view kSlashes = "/\\";
constexpr size_t kLongestUserName = 64;

bool is_non_ascii(char c) { return static_cast<unsigned char>(c) >= 0x80; }
bool is_word_byte(char c) { return is_alphanumeric(c) || is_non_ascii(c); }
bool is_name_byte(char c) { return is_word_byte(c) || contains("._-+%", {&c, 1}); }
bool ends_path(char c) { return is_space(c) || contains("\"'`,;:()<>[]{}|=", {&c, 1}); }

// Something found in a text, and what takes its place.
struct Match {
  size_t begin = 0;
  size_t end = 0;
  std::string replacement;
  std::string_view user;  // whom it names, if that is known
};

// "alice@example.org", or "alice:secret@example.org" after a URL's "//". `floor` is where to stop looking
// back.
std::optional<Match> address_at(std::string_view text, size_t at, size_t floor) {
  size_t begin = at;
  while (begin > floor && is_name_byte(text[begin - 1])) --begin;
  size_t end = at + 1;
  while (end < text.size() && is_name_byte(text[end])) ++end;
  while (text[end - 1] == '.') --end;
  if (begin == at || end == at + 1) return std::nullopt;

  size_t login = begin;
  while (login > floor && (is_name_byte(text[login - 1]) || text[login - 1] == ':')) --login;
  if (text.substr(0, login).ends_with("://")) return Match{login, at + 1, ""};

  // A dot and letters make a domain, and a colon a remote path; "q@k" and "torch@2.1" are neither.
  const std::string_view domain = text.substr(at + 1, end - at - 1);
  const bool is_domain = contains(domain, ".") && is_letter(domain.back());
  if (!is_domain && !text.substr(end).starts_with(":/")) return std::nullopt;
  return Match{begin, end, "<address>", text.substr(begin, at - begin)};
}

// The length of whatever opens an absolute path here: "/", "~", "C:\". 0 if none does.
size_t path_opening(std::string_view text, size_t at) {
  const std::string_view before = text.substr(0, at);
  const std::string_view rest = text.substr(at);
  // A home gives itself away anywhere: in "../home/alice", in a URL, or glued to a word.
  const std::string head = lowercase(rest.substr(0, 8));
  if (starts_with_any(head, {"/home/", "/homes/", "/users/", "\\users\\"})) return 1;
  const bool after_flag =
      before.size() >= 2 && before[at - 2] == '-' && (at == 2 || is_space(before[at - 3]));
  if (at > 0 && !ends_path(before.back()) && !after_flag && !before.ends_with('@')) return 0;
  if (rest.starts_with("//") && before.ends_with(':') && !before.ends_with("file:")) return 0;  // a URL
  if (rest.size() > 2 && is_letter(rest[0]) && rest[1] == ':' && contains(kSlashes, rest.substr(2, 1))) {
    return rest.substr(2).starts_with("//") ? 0 : 3;
  }
  if (rest.starts_with('~')) return rest.size() > 1 && (rest[1] == '/' || is_letter(rest[1])) ? 1 : 0;
  return rest.starts_with('/') || rest.starts_with("\\\\") ? 1 : 0;
}

// Directories may hold spaces ("C:\Users\Alice Smith\x.py"), so a word with a slash inside continues a path.
size_t path_end(std::string_view text, size_t from) {
  const auto word_end = [text](size_t at) {
    return static_cast<size_t>(
        std::find_if(text.begin() + static_cast<ptrdiff_t>(at), text.end(), ends_path) - text.begin());
  };
  size_t end = word_end(from);
  while (text.substr(end).starts_with(' ')) {
    const std::string_view next = text.substr(end + 1, word_end(end + 1) - end - 1);
    if (next.empty() || !is_word_byte(next.front()) || next.find_first_of(kSlashes) == kNone) break;
    end += 1 + next.size();
  }
  return end;
}

// The component that is a user's name, going by the usual layouts.
std::string_view owner_of(const std::vector<std::string_view>& components) {
  if (components.front().starts_with('~')) return components.front().substr(1);
  for (size_t i = 0; i + 1 < components.size(); ++i) {
    const std::string directory = lowercase(components[i]);
    if (!directory.starts_with("home") && !is_one_of(directory, {"u", "user", "users", "scratch", "sd"}))
      continue;
    // Large sites add a level: /global/homes/a/alice, /home1/01234/alice.
    const bool is_bucket = components[i + 1].size() == 1 || std::ranges::all_of(components[i + 1], is_digit);
    return components[is_bucket && i + 2 < components.size() ? i + 2 : i + 1];
  }
  return {};
}

std::optional<Match> path_at(std::string_view text, size_t at) {
  const size_t opening = path_opening(text, at);
  if (opening == 0) return std::nullopt;
  const size_t end = path_end(text, at + opening);
  const std::vector<std::string_view> components = split(text.substr(at, end - at), kSlashes);
  if (components.size() < 2) return std::nullopt;

  // A last component without a dot may well be a directory, and so somebody's name.
  const std::string_view owner = owner_of(components);
  const std::string_view last = components.back();
  const bool keep_last = contains(last, ".") && last != owner && !contains(last, "@");
  return Match{at, end, keep_last ? "<path>/" + std::string(last) : "<path>", owner};
}

// A URL's query is where access tokens go.
std::optional<Match> query_at(std::string_view text, size_t at, size_t floor) {
  constexpr std::string_view kOutside = " \t\r\n\"'<>";
  const std::string_view before = text.substr(floor, at - floor);
  const size_t word = before.find_last_of(" \t\r\n?") + 1;
  if (!contains(before.substr(word), "/") || !contains(text.substr(0, at), "://")) return std::nullopt;
  return Match{at, std::min(text.size(), text.find_first_of(kOutside, at)), ""};
}

std::optional<Match> match_at(std::string_view text, size_t at, size_t floor) {
  if (text[at] == '@') return address_at(text, at, floor);
  return text[at] == '?' ? query_at(text, at, floor) : path_at(text, at);
}

std::vector<Match> find_paths_and_addresses(std::string_view text) {
  std::vector<Match> matches;
  if (text.find_first_of("/\\@") == kNone) return matches;
  size_t floor = 0;
  for (size_t at = 0; at < text.size();) {
    std::optional<Match> match = match_at(text, at, floor);
    if (match) {
      at = floor = match->end;
      matches.push_back(std::move(*match));
    } else {
      ++at;
    }
  }
  return matches;
}

std::string replace(std::string_view text, const std::vector<Match>& matches) {
  std::string result;
  size_t copied = 0;
  for (const Match& match : matches) {
    result.append(text.substr(copied, match.begin - copied)).append(match.replacement);
    copied = match.end;
  }
  return result.append(text.substr(copied));
}

}  // namespace

void Scrubber::add_user(std::string_view name) {
  std::string user = lowercase(trim(name));
  // These name nobody, and would mangle ordinary words.
  const bool generic =
      is_one_of(user, {"root", "user", "nobody", "admin", "none", "null", "true", "false", "path", "data",
                       "shared", "tmp", "address", "and", "the", "lab", "team", "removed"});
  if (user.size() >= 3 && user.size() <= kLongestUserName && !generic && !parse_integer(user)) {
    users_.insert(std::move(user));
  }
}

void Scrubber::add_person(std::string_view names) {
  for (const std::string_view word : split(names, " \t\r\n,;()<>\"'"))
    add_user(word.substr(0, word.find('@')));
}

void Scrubber::learn_from(std::string_view text) {
  for (const Match& match : find_paths_and_addresses(text)) add_user(match.user);
}

std::string Scrubber::scrub_paths_and_addresses(std::string_view text) {
  return replace(text, find_paths_and_addresses(text));
}

std::string Scrubber::scrub(std::string_view text) const {
  std::string rest = scrub_paths_and_addresses(text);
  if (users_.empty()) return rest;

  // A name counts where it stands as a word: in "alice_step", but not in "malice".
  const std::string lower = lowercase(rest);
  const auto is_boundary = [&](size_t at) {
    return at == 0 || at == lower.size() || !is_word_byte(lower[at - 1]) || !is_word_byte(lower[at]) ||
           is_digit(lower[at - 1]) != is_digit(lower[at]);
  };
  std::vector<Match> matches;
  for (size_t begin = 0; begin < lower.size(); ++begin) {
    if (!is_boundary(begin)) continue;
    for (size_t end = std::min(lower.size(), begin + kLongestUserName); end > begin; --end) {
      if (!is_boundary(end) || !users_.contains(std::string_view(lower).substr(begin, end - begin))) continue;
      matches.push_back({begin, end, std::string(kUser)});
      begin = end - 1;
      break;
    }
  }
  return replace(rest, matches);
}

Scrubber scrubber_for(std::span<const PrivateText> clues) {
  Scrubber scrubber;
  for (const PrivateText& clue : clues) {
    if (clue.is_user_name) scrubber.add_user(clue.text);
    scrubber.learn_from(clue.text);
  }
  return scrubber;
}

}  // namespace lockstep::anonymize
