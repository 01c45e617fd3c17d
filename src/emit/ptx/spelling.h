// How PTX spells vyre's types, and the instructions that are a single one of its own.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/instruction.h"
#include "ir/literal.h"

namespace vyre::ptx {

// An 8-bit value lives in a 16-bit register, whose upper half is unspecified.
enum class RegisterClass : std::uint8_t { Predicate, B16, B32, B64 };
inline constexpr std::array<std::string_view, 4> kRegisterTypes = {"pred", "b16", "b32", "b64"};
inline constexpr std::array<std::string_view, 4> kRegisterPrefixes = {"%p", "%h", "%r", "%d"};

RegisterClass register_class(Scalar type);
std::string_view register_type(Scalar type);  // "b32"
std::string_view number_type(Scalar type);    // "s32"
std::string immediate(Literal value);         // As bits, for a mov of the register's type.

// For an instruction that takes the same operands in the same order. `operand` is the type of the
// last.
std::optional<std::string> opcode(Op op, Scalar result, Scalar operand);

// For an atomic, without its state space and type: "atom.acquire.gpu".
std::string atomic_prefix(Op op, const Access& access);
std::string atomic_suffix(Op op, Scalar type);

}  // namespace vyre::ptx
