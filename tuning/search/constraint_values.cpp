#include "tuning/search/constraint_values.h"

#include <cmath>
#include <compare>

namespace lockstep::search {
namespace {

// Wide enough to hold every int64_t exactly.
std::optional<long double> number_in(const Operand& operand) {
  if (const auto* integer = std::get_if<int64_t>(&operand)) return *integer;
  if (const auto* real = std::get_if<double>(&operand)) return *real;
  return std::nullopt;
}

Operand finite(double value) { return std::isfinite(value) ? Operand(value) : Undefined(); }

// The quotient rounds down, and the remainder has the divisor's sign.
Operand calculate_reals(Arithmetic operation, double a, double b) {
  const auto remainder = [=] {
    const double rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  };
  switch (operation) {
    case Arithmetic::kAdd: return finite(a + b);
    case Arithmetic::kSubtract: return finite(a - b);
    case Arithmetic::kMultiply: return finite(a * b);
    case Arithmetic::kDivide: return finite(a / b);
    case Arithmetic::kFloorDivide: return finite(std::round((a - remainder()) / b));
    case Arithmetic::kModulo: return finite(remainder());
  }
  return Undefined();
}

Operand calculate_integers(Arithmetic operation, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto unless = [&result](bool overflowed) { return overflowed ? Undefined() : Operand(result); };
  switch (operation) {
    case Arithmetic::kAdd: return unless(__builtin_add_overflow(a, b, &result));
    case Arithmetic::kSubtract: return unless(__builtin_sub_overflow(a, b, &result));
    case Arithmetic::kMultiply: return unless(__builtin_mul_overflow(a, b, &result));
    case Arithmetic::kDivide: return finite(static_cast<double>(a) / static_cast<double>(b));
    case Arithmetic::kFloorDivide:
    case Arithmetic::kModulo: break;
  }
  const bool wants_remainder = operation == Arithmetic::kModulo;
  if (b == 0) return Undefined();
  if (b == -1) return wants_remainder ? int64_t{0} : unless(__builtin_mul_overflow(a, b, &result));
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  if (wants_remainder) return (a % b) + (rounded_up ? b : 0);
  return (a / b) - (rounded_up ? 1 : 0);
}

std::partial_ordering order_of(const Operand& a, const Operand& b) {
  if (const auto x = number_in(a), y = number_in(b); x && y) return *x <=> *y;
  const auto* x = std::get_if<std::string_view>(&a);
  const auto* y = std::get_if<std::string_view>(&b);
  if (x != nullptr && y != nullptr) return *x <=> *y;
  return std::partial_ordering::unordered;
}

}  // namespace

Operand operand_of(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return int64_t{*flag};
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::string_view(std::get<std::string>(value));
}

bool is_true(const Operand& operand) {
  if (const auto* text = std::get_if<std::string_view>(&operand)) return !text->empty();
  return number_in(operand).value_or(0) != 0;
}

Operand calculate(Arithmetic operation, const Operand& a, const Operand& b) {
  if (std::holds_alternative<int64_t>(a) && std::holds_alternative<int64_t>(b))
    return calculate_integers(operation, std::get<int64_t>(a), std::get<int64_t>(b));
  const auto x = number_in(a);
  const auto y = number_in(b);
  return x && y ? calculate_reals(operation, static_cast<double>(*x), static_cast<double>(*y)) : Undefined();
}

Operand compare(Comparison comparison, const Operand& a, const Operand& b) {
  if (!is_defined(a) || !is_defined(b)) return Undefined();
  const std::partial_ordering order = order_of(a, b);
  const auto if_ordered = [order](bool holds) {
    return order == std::partial_ordering::unordered ? Undefined() : Operand(int64_t{holds});
  };
  switch (comparison) {
    case Comparison::kEqual: return int64_t{std::is_eq(order)};
    case Comparison::kUnequal: return int64_t{std::is_neq(order)};
    case Comparison::kLess: return if_ordered(std::is_lt(order));
    case Comparison::kAtMost: return if_ordered(std::is_lteq(order));
    case Comparison::kGreater: return if_ordered(std::is_gt(order));
    case Comparison::kAtLeast: return if_ordered(std::is_gteq(order));
  }
  return Undefined();
}

}  // namespace lockstep::search
