// A recursive-descent parser that turns a constraint into closures. The grammar, loosest first:
//   either     = both {("or" | "||") both}
//   both       = negation {("and" | "&&") negation}
//   negation   = ("not" | "!") negation | comparison
//   comparison = sum ["not"] "in" list | sum {("==" | "!=" | "<" | "<=" | ">" | ">=") sum}
//   sum        = product {("+" | "-") product}
//   product    = signed {("*" | "/" | "//" | "%") signed}
//   signed     = ("-" | "+") signed | number | text | boolean | key | "(" either ")"
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <utility>

#include "core/algorithms.h"
#include "core/error.h"
#include "core/text.h"
#include "stages/card/suggest.h"
#include "tuning/search/constraint_values.h"
#include "tuning/search/space.h"

namespace lockstep::search {
namespace {

// Together these bound the stack, in parsing and in evaluating.
constexpr size_t kLongest = 2000;
constexpr int kDeepest = 64;

template <class Operator, size_t N>
using Symbols = std::array<std::pair<std::string_view, Operator>, N>;

// A symbol comes before those that begin it.
constexpr Symbols<Comparison, 6> kComparisons{{{"==", Comparison::kEqual},
                                               {"!=", Comparison::kUnequal},
                                               {"<=", Comparison::kAtMost},
                                               {">=", Comparison::kAtLeast},
                                               {"<", Comparison::kLess},
                                               {">", Comparison::kGreater}}};
constexpr Symbols<Arithmetic, 2> kSums{{{"+", Arithmetic::kAdd}, {"-", Arithmetic::kSubtract}}};
constexpr Symbols<Arithmetic, 4> kProducts{{{"*", Arithmetic::kMultiply},
                                            {"//", Arithmetic::kFloorDivide},
                                            {"/", Arithmetic::kDivide},
                                            {"%", Arithmetic::kModulo}}};

constexpr bool is_in_name(char c) { return is_alphanumeric(c) || c == '_'; }

struct Term {
  std::function<Operand(const Config&)> value;
  bool is_text = false;  // whatever the configuration
};

Term constant(Value value) {
  const bool is_text = std::holds_alternative<std::string>(value);
  return {[value = std::move(value)](const Config&) { return operand_of(value); }, is_text};
}

Term calculated(Arithmetic operation, Term a, Term b) {
  return {[operation, a = std::move(a), b = std::move(b)](const Config& config) {
    return calculate(operation, a.value(config), b.value(config));
  }};
}

Term negated(Term term) {
  return {[term = std::move(term)](const Config& config) {
    const Operand operand = term.value(config);
    return is_defined(operand) ? Operand(int64_t{!is_true(operand)}) : operand;
  }};
}

// `a or b` stops at what is true, and `a and b` at what is false.
Term short_circuit(bool stops_at, Term a, Term b) {
  const bool is_text = a.is_text && b.is_text;
  return {[stops_at, a = std::move(a), b = std::move(b)](const Config& config) {
            const Operand first = a.value(config);
            return !is_defined(first) || is_true(first) == stops_at ? first : b.value(config);
          },
          is_text};
}

Term chained(Term first, std::vector<std::pair<Comparison, Term>> links) {
  return {[first = std::move(first), links = std::move(links)](const Config& config) {
    Operand left = first.value(config);
    for (const auto& [comparison, term] : links) {
      const Operand right = term.value(config);
      if (const Operand holds = compare(comparison, left, right); !is_true(holds)) return holds;
      left = right;
    }
    return Operand(int64_t{1});
  }};
}

Term member_of(Term item, std::vector<Term> list) {
  return {[item = std::move(item), list = std::move(list)](const Config& config) {
    const Operand sought = item.value(config);
    bool found = false;
    for (const Term& term : list) {
      const Operand equal = compare(Comparison::kEqual, sought, term.value(config));
      if (!is_defined(equal)) return equal;
      found = found || is_true(equal);
    }
    return is_defined(sought) ? Operand(int64_t{found}) : sought;
  }};
}

class Parser {
 public:
  Parser(std::string_view text, const std::vector<Parameter>& parameters)
      : text_(text), parameters_(parameters) {}

  Constraint parse() {
    Term term = either();
    if (rest().starts_with('=')) fail("`=` compares nothing. Write `==`.");
    if (!rest().empty()) fail("expected an operator, such as `*`, `==` or `and`.");
    sort_unique(reads_);
    return {.holds = [term = std::move(term)](const Config& config) { return is_true(term.value(config)); },
            .reads = reads_};
  }

 private:
  using Rule = Term (Parser::*)();

  Term either() {
    Term term = both();
    while (take("or") || take("||")) term = short_circuit(true, std::move(term), both());
    return term;
  }

  Term both() {
    Term term = negation();
    while (take("and") || take("&&")) term = short_circuit(false, std::move(term), negation());
    return term;
  }

  Term negation() { return take("not") || take("!") ? negated(nested(&Parser::negation)) : comparison(); }

  Term comparison() {
    Term first = sum();
    if (take("in")) return member_of(std::move(first), list());
    if (take("not")) {
      expect("in");
      return negated(member_of(std::move(first), list()));
    }
    std::vector<std::pair<Comparison, Term>> links;
    while (const auto comparison = take_one_of(kComparisons)) links.emplace_back(*comparison, sum());
    return links.empty() ? first : chained(std::move(first), std::move(links));
  }

  std::vector<Term> list() {
    const std::string_view end = take("(") ? ")" : "]";
    if (end == "]") expect("[");
    std::vector<Term> items;
    while (!take(end)) {
      items.push_back(nested(&Parser::either));
      if (!take(",") && !rest().starts_with(end)) fail(fmt::format("expected `,` or `{}`.", end));
    }
    return items;
  }

  Term sum() { return arithmetic(kSums, &Parser::product); }
  Term product() { return arithmetic(kProducts, &Parser::signed_value); }

  Term arithmetic(const auto& symbols, Rule operand) {
    Term term = (this->*operand)();
    while (const auto operation = take_one_of(symbols)) {
      const size_t symbol = at_ - 1;
      Term right = (this->*operand)();
      if (term.is_text || right.is_text) fail_at(symbol, "arithmetic takes numbers. Compare text with `==`.");
      term = calculated(*operation, std::move(term), std::move(right));
    }
    return term;
  }

  Term signed_value() {
    if (const auto sign = take_one_of(kSums))
      return calculated(*sign, constant(int64_t{0}), nested(&Parser::signed_value));
    if (take("(")) {
      Term term = nested(&Parser::either);
      expect(")");
      return term;
    }
    if (take("True") || take("true")) return constant(true);
    if (take("False") || take("false")) return constant(false);
    const char next = rest().empty() ? '\0' : rest().front();
    if (next == '"' || next == '\'') return quoted();
    if (is_digit(next) || next == '.') return number();
    if (is_in_name(next)) return key();
    fail("expected a key, a number, quoted text or `(`.");
  }

  Term quoted() {
    const size_t end = text_.find(text_[at_], at_ + 1);
    if (end == std::string_view::npos) fail("this quote is never closed. Close it.");
    const size_t begin = std::exchange(at_, end + 1) + 1;
    return constant(std::string(text_.substr(begin, end - begin)));
  }

  Term number() {
    const std::string_view from = rest();
    double real = 0;
    const auto [end, error] = std::from_chars(from.data(), from.data() + from.size(), real);
    const std::string_view written(from.data(), end);
    const std::optional<int64_t> integer = parse_integer(written);
    if (error != std::errc() || (!integer && std::ranges::all_of(written, is_digit)))
      fail("expected a number that fits in 64 bits.");
    at_ += written.size();
    return integer ? constant(*integer) : constant(real);
  }

  Term key() {
    const std::string_view from = rest();
    const std::string_view name(from.begin(), std::ranges::find_if_not(from, is_in_name));
    const auto found = std::ranges::find(parameters_, name, &Parameter::key);
    if (found == parameters_.end()) fail(fmt::format("there is no key `{}`. {}", name, remedy_for(name)));
    at_ += name.size();
    const size_t place = reads_.emplace_back(found - parameters_.begin());
    const bool is_text = !found->choices.empty() && std::holds_alternative<std::string>(found->choices[0]);
    return {[place, choices = found->choices](const Config& config) {
              return operand_of(choices[config[place]]);
            },
            is_text};
  }

  [[nodiscard]] std::string remedy_for(std::string_view name) const {
    const auto keys = project(parameters_, [](const Parameter& one) { return std::string_view(one.key); });
    const std::string all = fmt::format("The keys are {}, and text goes in quotes.", fmt::join(keys, ", "));
    const std::optional<size_t> nearest = card::nearest_spelling(name, keys);
    return printable(nearest ? fmt::format("Did you mean `{}`? {}", keys[*nearest], all) : all);
  }

  Term nested(Rule rule) {
    if (++depth_ > kDeepest) fail(fmt::format("it nests more than {} deep. Split it up.", kDeepest));
    Term term = (this->*rule)();
    --depth_;
    return term;
  }

  // From the next character that is not a space.
  std::string_view rest() {
    while (at_ < text_.size() && is_space(text_[at_])) ++at_;
    return text_.substr(at_);
  }

  bool take(std::string_view token) {
    const std::string_view from = rest();
    if (!from.starts_with(token)) return false;
    if (is_letter(token.back()) && from.size() > token.size() && is_in_name(from[token.size()])) return false;
    at_ += token.size();
    return true;
  }

  template <class Operator, size_t N>
  std::optional<Operator> take_one_of(const Symbols<Operator, N>& symbols) {
    for (const auto& [symbol, meaning] : symbols) {
      if (take(symbol)) return meaning;
    }
    return std::nullopt;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(fmt::format("expected `{}`.", token));
  }

  [[noreturn]] void fail(std::string_view problem) const { fail_at(at_, problem); }
  [[noreturn]] void fail_at(size_t place, std::string_view problem) const {
    throw Error(fmt::format("constraint `{}`, column {}: {}", printable(text_), place + 1, problem));
  }

  std::string_view text_;
  const std::vector<Parameter>& parameters_;
  size_t at_ = 0;
  int depth_ = 0;
  std::vector<size_t> reads_;
};

}  // namespace

Constraint parse_constraint(std::string text, const std::vector<Parameter>& parameters) {
  if (text.size() > kLongest)
    throw Error(fmt::format("a constraint has more than {} characters. Split it up.", kLongest));
  Constraint constraint = Parser(text, parameters).parse();
  constraint.text = std::move(text);
  return constraint;
}

}  // namespace lockstep::search
