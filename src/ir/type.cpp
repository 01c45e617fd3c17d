#include "ir/type.h"

#include <fmt/core.h>

namespace vyre {
namespace {

constexpr std::array<std::string_view, kScalars.size()> kNames = {
    "bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"};

}  // namespace

Scalar widened(Scalar s) {
  if (!is_narrow(s)) return s;
  if (is_float(s)) return Scalar::F32;
  return is_signed(s) ? Scalar::I32 : Scalar::U32;
}

Scalar unsigned_of(Scalar s) {
  switch (size_of(s)) {
    case 1: return Scalar::U8;
    case 2: return Scalar::U16;
    case 4: return Scalar::U32;
    default: return Scalar::U64;
  }
}

std::string_view name_of(Scalar s) { return kNames[static_cast<std::size_t>(s)]; }

std::optional<Scalar> scalar_named(std::string_view name) {
  for (const Scalar s : kScalars) {
    if (name_of(s) == name) return s;
  }
  return std::nullopt;
}

std::string to_string(Type type) {
  if (type.is_void()) return "void";
  if (type.is_scalar()) return std::string(name_of(type.scalar));
  return fmt::format("{}x{}", name_of(type.scalar), type.width);
}

}  // namespace vyre
