// The words and operators of the language, which the parser reads and the printer writes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "ir/instruction.h"

namespace vyre::frontend {

struct BinaryOperator {
  std::string_view symbol;
  int precedence;  // As in C; higher binds tighter.
  Op op;
  std::string_view tensor_op;
  bool swapped = false;  // The instruction takes the operands in the other order.
  bool logical = false;  // For bools only, and skips its right side when the left decides.
};

inline constexpr int kUnaryPrecedence = 11;
inline constexpr std::array<BinaryOperator, 18> kBinaryOperators = {{
    {"*", 10, Op::Mul, "mul"},
    {"/", 10, Op::Div, "div"},
    {"%", 10, Op::Rem, "rem"},
    {"+", 9, Op::Add, "add"},
    {"-", 9, Op::Sub, "sub"},
    {"<<", 8, Op::Shl, "shl"},
    {">>", 8, Op::Shr, "shr"},
    {"<", 7, Op::Lt, "lt"},
    {"<=", 7, Op::Le, "le"},
    {">", 7, Op::Lt, "gt", true},
    {">=", 7, Op::Le, "ge", true},
    {"==", 6, Op::Eq, "eq"},
    {"!=", 6, Op::Ne, "ne"},
    {"&", 5, Op::And, "and"},
    {"^", 4, Op::Xor, "xor"},
    {"|", 3, Op::Or, "or"},
    {"&&", 2, Op::And, "and", false, true},
    {"||", 1, Op::Or, "or", false, true},
}};

const BinaryOperator* binary_operator(std::string_view symbol);

constexpr bool is_shift(Op op) {
  return op == Op::Shl || op == Op::Shr || op == Op::Rotl || op == Op::Rotr;
}

// In the order of Ordering and of AtomicScope.
inline constexpr std::array<std::string_view, 4> kOrderings = {"relaxed", "acquire", "release",
                                                               "acq_rel"};
inline constexpr std::array<std::string_view, 2> kAtomicScopes = {"device", "workgroup"};

std::optional<Type> type_named(std::string_view word);  // "f32" or "f32x4".
// "lane_id", or "global_id" for the first of its family.
std::optional<Builtin> builtin_named(std::string_view word);
// The number in "load4", given the stem "load": a vector's width.
std::optional<std::uint32_t> width_suffix(std::string_view word, std::string_view stem);

// Whether a name must stand in backticks. Other keywords count only at the start of a statement.
bool is_reserved(std::string_view word);

std::string spell_name(std::string_view name);
std::string spell_string(std::string_view text);

}  // namespace vyre::frontend
