#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "tuning/search/space.h"

// What a constraint computes with, by Python's rules.
namespace lockstep::search {

// What a division by zero or an overflow gives. It spreads through every operator, and fails the constraint.
struct Undefined {};

// Booleans are the integers 0 and 1.
using Operand = std::variant<Undefined, int64_t, double, std::string_view>;

// Text is a view into `value`.
Operand operand_of(const Value& value);

inline bool is_defined(const Operand& operand) { return !std::holds_alternative<Undefined>(operand); }
bool is_true(const Operand& operand);

enum class Arithmetic : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kFloorDivide, kModulo };
Operand calculate(Arithmetic operation, const Operand& a, const Operand& b);

enum class Comparison : uint8_t { kEqual, kUnequal, kLess, kAtMost, kGreater, kAtLeast };
Operand compare(Comparison comparison, const Operand& a, const Operand& b);

}  // namespace lockstep::search
