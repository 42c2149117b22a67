#include "anonymize/secret_shapes.h"

#include "core/text.h"

namespace lockstep::anonymize {
namespace {

struct TokenShape {
  std::string_view opening;
  size_t least_length;  // of the rest
  std::string_view what;
};

constexpr TokenShape kTokens[] = {
    {"AKIA", 16, "an AWS key"},
    {"ASIA", 16, "an AWS key"},
    {"AIza", 30, "a Google key"},
    {"ghp_", 30, "a GitHub token"},
    {"gho_", 30, "a GitHub token"},
    {"ghs_", 30, "a GitHub token"},
    {"github_pat_", 30, "a GitHub token"},
    {"glpat-", 20, "a GitLab token"},
    {"hf_", 30, "a Hugging Face token"},
    {"nvapi-", 30, "an NVIDIA key"},
    {"sk-", 20, "an API key"},
    {"xoxb-", 10, "a Slack token"},
    {"xoxp-", 10, "a Slack token"},
    {"wandb_v1_", 30, "a Weights & Biases key"},
    {"eyJ", 30, "a web token"},
    {"lockstep-key-1:", 64, "a Lockstep key"},
};

std::string_view run_of(std::string_view text, std::string_view punctuation) {
  const auto belongs = [&](char c) { return is_alphanumeric(c) || contains(punctuation, {&c, 1}); };
  return text.substr(0, std::ranges::find_if_not(text, belongs) - text.begin());
}

// Unlike an identifier such as "hf_model_forward_with_many_words".
bool looks_random(std::string_view token) {
  return std::ranges::any_of(token, [](char c) { return is_digit(c) || (c >= 'A' && c <= 'Z'); });
}

}  // namespace

std::optional<Sighting> secret_at(std::string_view text, size_t at, size_t word_length) {
  const std::string_view rest = text.substr(at);
  const std::string_view after = rest.substr(word_length);
  // Most words are short, and are followed by none of the marks that the shapes below have.
  constexpr size_t kShortestLoneToken = 20;
  const char mark = after.empty() ? '\0' : after.front();
  if (word_length < kShortestLoneToken && mark != '@' && mark != '/' && mark != '_' && mark != '-')
    return std::nullopt;
  if (after.starts_with('@')) {
    const std::string_view domain = run_of(after.substr(1), ".-");
    const size_t dot = domain.find('.');
    if (dot < domain.size() - 1 && dot != std::string_view::npos)
      return Sighting{"an e-mail address or a login", rest.substr(0, word_length + 1 + domain.size())};
  }
  if (is_digit(rest.front())) return std::nullopt;
  if (after.starts_with('/') && text.substr(0, at).ends_with('/') &&
      is_one_of(rest.substr(0, word_length), {"home", "homes", "Users"})) {
    return Sighting{"a home's path", run_of(text.substr(at - 1), "/._-")};
  }
  if (rest.starts_with("KEY-----") && text.substr(0, at).ends_with("PRIVATE "))
    return Sighting{"a private key", run_of(text.substr(text.rfind("PRIVATE", at)), " -\n+/")};
  for (const auto& [opening, least_length, what] : kTokens) {
    if (rest.front() != opening.front() || !rest.starts_with(opening)) continue;
    const std::string_view token = run_of(rest.substr(opening.size()), "_-");
    if (token.size() >= least_length && looks_random(token))
      return Sighting{what, rest.substr(0, opening.size() + token.size())};
  }
  return std::nullopt;
}

}  // namespace lockstep::anonymize
