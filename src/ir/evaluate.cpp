#include "ir/evaluate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "ir/evaluate_floats.h"
#include "support/error.h"

namespace vyre {
namespace {

// ---- How lanes are held ----

constexpr bool is_half(Scalar s) { return s == Scalar::F16 || s == Scalar::BF16; }

// In the order of Scalar.
using StoredTypes = std::tuple<std::uint8_t, std::uint8_t, std::uint16_t, std::uint32_t,
                               std::uint64_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                               std::uint16_t, std::uint16_t, float, double>;

template <Scalar S>
using Stored = std::tuple_element_t<static_cast<std::size_t>(S), StoredTypes>;

// 16-bit floats compute in f32. It has more than twice their digits, so rounding a sum, product,
// quotient or root a second time changes nothing.
template <Scalar S>
auto value_of(Stored<S> stored) {
  if constexpr (is_half(S)) {
    return half_to_float<S>(stored);
  } else {
    return stored;
  }
}

template <Scalar S, typename T>
Stored<S> stored_as(T value) {
  if constexpr (!is_half(S)) {
    return static_cast<Stored<S>>(value);
  } else if constexpr (std::is_same_v<T, float>) {
    return half_from_float<S>(value);
  } else {
    return half_from_double<S>(value);
  }
}

constexpr Scalar bits_type(Scalar s) {
  switch (size_of(s)) {
    case 1: return Scalar::U8;
    case 2: return Scalar::U16;
    case 4: return Scalar::U32;
    default: return Scalar::U64;
  }
}

// ---- The meaning of each instruction on one lane ----

template <typename T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;
template <typename T>
constexpr unsigned kWidth = 8 * sizeof(T);

// C++ promotes narrow integers to int, whose overflow is undefined.
template <typename T>
auto wrapping(T a) {
  if constexpr (kIsFloat<T>) {
    return a;
  } else {
    return static_cast<std::make_unsigned_t<decltype(+a)>>(+a);
  }
}

template <typename T>
unsigned shift_count(T count) {
  return static_cast<unsigned>(wrapping(count)) % kWidth<T>;
}

constexpr auto kAdd = [](auto a, auto b) { return wrapping(a) + wrapping(b); };
constexpr auto kSub = [](auto a, auto b) { return wrapping(a) - wrapping(b); };
constexpr auto kMul = [](auto a, auto b) { return wrapping(a) * wrapping(b); };
constexpr auto kNeg = [](auto a) { return -wrapping(a); };

constexpr auto kDiv = []<typename T>(T a, T b) {
  if constexpr (!kIsFloat<T>) {
    if (b == 0) return static_cast<T>(-1);
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(kNeg(a));
  }
  return static_cast<T>(a / b);
};

constexpr auto kRem = []<typename T>(T a, T b) {
  if (b == 0) return a;
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return T{0};
  return static_cast<T>(a % b);
};

constexpr auto kMulHigh = []<typename T>(T a, T b) {
  using Signed = std::conditional_t<sizeof(T) == 8, __int128_t, std::int64_t>;
  using Unsigned = std::conditional_t<sizeof(T) == 8, __uint128_t, std::uint64_t>;
  using Product = std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>;
  return static_cast<T>(Product{a} * Product{b} >> kWidth<T>);
};

// Equal floats differ at most in the sign of zero, and a sum with a NaN is a NaN.
template <bool IsMin>
constexpr auto kExtreme = []<typename T>(T a, T b) {
  const T chosen = (IsMin ? a < b : b < a) ? a : b;
  if constexpr (kIsFloat<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    const auto x = std::bit_cast<Bits>(a);
    const auto y = std::bit_cast<Bits>(b);
    const T ordered = a == b ? std::bit_cast<T>(IsMin ? x | y : x & y) : chosen;
    return std::isunordered(a, b) ? a + b : ordered;
  } else {
    return chosen;
  }
};

constexpr auto kAbs = []<typename T>(T a) {
  if constexpr (kIsFloat<T>) {
    return std::fabs(a);
  } else {
    return std::cmp_less(a, 0) ? static_cast<T>(kNeg(a)) : a;
  }
};

constexpr auto kAnd = [](auto a, auto b) { return a & b; };
constexpr auto kOr = [](auto a, auto b) { return a | b; };
constexpr auto kXor = [](auto a, auto b) { return a ^ b; };
constexpr auto kNot = [](auto a) { return ~a; };
constexpr auto kNotBool = [](auto a) { return a ^ 1; };
constexpr auto kShl = [](auto a, auto b) { return wrapping(a) << shift_count(b); };
constexpr auto kShr = [](auto a, auto b) { return a >> shift_count(b); };
constexpr auto kRotl = [](auto a, auto b) { return kShl(a, b) | kShr(a, decltype(b)(kNeg(b))); };
constexpr auto kRotr = [](auto a, auto b) { return kRotl(a, decltype(b)(kNeg(b))); };
constexpr auto kPopcount = [](auto a) { return std::popcount(a); };
constexpr auto kClz = [](auto a) { return std::countl_zero(a); };
constexpr auto kCtz = [](auto a) { return std::countr_zero(a); };

constexpr auto kReverseBits = []<typename T>(T a) {
  std::uint64_t x = __builtin_bswap64(a);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  return x >> (64 - kWidth<T>);
};

constexpr auto kEq = [](auto a, auto b) { return a == b; };
constexpr auto kNe = [](auto a, auto b) { return a != b; };
constexpr auto kLt = [](auto a, auto b) { return a < b; };
constexpr auto kLe = [](auto a, auto b) { return a <= b; };
constexpr auto kSelect = [](auto condition, auto a, auto b) { return condition != 0 ? a : b; };

constexpr auto kFma = [](auto a, auto b, auto c) { return std::fma(a, b, c); };

// The product of two 16-bit floats is exact in f64, and Knuth's two-sum finds what the sum loses.
constexpr auto kHalfFma = [](double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double taken = sum - product;
  return rounded_to_odd(sum, (product - (sum - taken)) + (c - taken));
};

constexpr auto kSqrt = [](auto a) { return std::sqrt(a); };
constexpr auto kFloor = [](auto a) { return std::floor(a); };
constexpr auto kCeil = [](auto a) { return std::ceil(a); };
constexpr auto kTrunc = [](auto a) { return std::trunc(a); };
constexpr auto kRound = [](auto a) { return std::nearbyint(a); };
constexpr auto kCopySign = []<typename T>(T a, T b) {
  return std::copysign(a, std::isnan(b) ? T{1} : b);
};

constexpr auto kIdentity = [](auto a) { return a; };

template <Scalar Float>
constexpr auto kCanonicalBits = []<typename Bits>(Bits bits) {
  constexpr auto kMagnitude = static_cast<Bits>(sign_bit_of(Float) - 1);
  constexpr auto kInfinity = static_cast<Bits>(infinity_bits(Float));
  return (bits & kMagnitude) > kInfinity ? static_cast<Bits>(quiet_nan_bits(Float)) : bits;
};

template <typename Integer, typename Float>
Integer saturated(Float a) {
  using Limits = std::numeric_limits<Integer>;
  constexpr auto kLowest = static_cast<Float>(Limits::min());
  constexpr Float kPastHighest = 2 * static_cast<Float>(Integer{1} << (Limits::digits - 1));
  const Float above_lowest = a < kLowest ? kLowest : a;
  const auto truncated = static_cast<Integer>(a < kPastHighest ? above_lowest : Float{0});
  return a >= kPastHighest ? Limits::max() : truncated;
}

template <Scalar To>
constexpr auto kCast = []<typename T>(T a) {
  if constexpr (To == Scalar::Bool) {
    return a != 0;
  } else if constexpr (is_integer(To) && kIsFloat<T>) {
    return saturated<Stored<To>>(a);
  } else if constexpr (is_half(To) && !kIsFloat<T>) {
    const auto nearest = static_cast<double>(a);
    return rounded_to_odd(nearest, static_cast<double>(a - static_cast<__int128_t>(nearest)));
  } else {
    return a;
  }
};

// ---- Loops over lanes ----

template <auto Meaning, Scalar Result, Scalar... Operands>
struct Lanes {
  template <std::size_t... Position>
  [[gnu::always_inline]] static void loop(void* result, const void* const* operands,
                                          std::size_t count, std::index_sequence<Position...>) {
    auto* const out = static_cast<Stored<Result>*>(result);
    const void* const in[] = {operands[Position]...};
#pragma omp simd
    for (std::size_t lane = 0; lane < count; ++lane) {
      out[lane] = stored_as<Result>(
          Meaning(value_of<Operands>(static_cast<const Stored<Operands>*>(in[Position])[lane])...));
    }
  }

  static void portable(void* result, const void* const* operands, std::size_t count) {
    loop(result, operands, count, std::make_index_sequence<sizeof...(Operands)>());
  }

#ifdef __x86_64__
  // The baseline of x86-64, unlike that of other hosts, lacks fma, rounding and wide vectors.
  [[gnu::target("avx2,fma,popcnt")]] static void avx2(void* result, const void* const* operands,
                                                      std::size_t count) {
    loop(result, operands, count, std::make_index_sequence<sizeof...(Operands)>());
  }
#endif
};

template <auto Meaning, Scalar Result, Scalar... Operands>
LaneFunction lanes() {
  using Loops = Lanes<Meaning, Result, Operands...>;
#ifdef __x86_64__
  // Narrow types are rare, and not worth compiling twice.
  if constexpr (((size_of(Operands) >= 4) || ...) && !is_narrow(Result)) {
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Loops::avx2;
  }
#endif
  return Loops::portable;
}

// ---- The choice of a loop ----

template <Scalar S>
using Tag = std::integral_constant<Scalar, S>;

template <std::size_t Position = 0, typename Choose>
LaneFunction with_type(Scalar type, Choose choose) {
  if constexpr (Position == kScalars.size()) {
    return nullptr;
  } else {
    if (type == kScalars[Position]) return choose(Tag<kScalars[Position]>());
    return with_type<Position + 1>(type, choose);
  }
}

// The type whose loop serves S where the sign makes no difference.
constexpr Scalar signless(Scalar s) { return is_float(s) ? s : bits_type(s); }

template <auto Meaning, Scalar S>
LaneFunction unary() {
  return lanes<Meaning, S, S>();
}

template <auto Meaning, Scalar S>
LaneFunction binary() {
  return lanes<Meaning, S, S, S>();
}

template <Scalar S>
LaneFunction number_function(Op op) {
  constexpr Scalar kSignless = signless(S);
  constexpr Scalar kBits = bits_type(S);
  switch (op) {
    case Op::Add: return binary<kAdd, kSignless>();
    case Op::Sub: return binary<kSub, kSignless>();
    case Op::Mul: return binary<kMul, kSignless>();
    case Op::Div: return binary<kDiv, S>();
    case Op::Min: return binary<kExtreme<true>, S>();
    case Op::Max: return binary<kExtreme<false>, S>();
    case Op::Neg: return unary<kNeg, kSignless>();
    case Op::Abs: return unary<kAbs, S>();
    case Op::Eq: return lanes<kEq, Scalar::Bool, kSignless, kSignless>();
    case Op::Ne: return lanes<kNe, Scalar::Bool, kSignless, kSignless>();
    case Op::Lt: return lanes<kLt, Scalar::Bool, S, S>();
    case Op::Le: return lanes<kLe, Scalar::Bool, S, S>();
    case Op::Select: return lanes<kSelect, kBits, Scalar::Bool, kBits, kBits>();
    case Op::RawBitcast: return unary<kIdentity, kBits>();
    default: return nullptr;
  }
}

template <Scalar S>
LaneFunction integer_function(Op op) {
  constexpr Scalar kBits = bits_type(S);
  switch (op) {
    case Op::Rem: return binary<kRem, S>();
    case Op::MulHigh: return binary<kMulHigh, S>();
    case Op::And: return binary<kAnd, kBits>();
    case Op::Or: return binary<kOr, kBits>();
    case Op::Xor: return binary<kXor, kBits>();
    case Op::Not: return unary<kNot, kBits>();
    case Op::Shl: return binary<kShl, kBits>();
    case Op::Shr: return binary<kShr, S>();
    case Op::Rotl: return binary<kRotl, kBits>();
    case Op::Rotr: return binary<kRotr, kBits>();
    case Op::Popcount: return unary<kPopcount, kBits>();
    case Op::Clz: return unary<kClz, kBits>();
    case Op::Ctz: return unary<kCtz, kBits>();
    case Op::ReverseBits: return unary<kReverseBits, kBits>();
    case Op::Bitcast: return unary<kIdentity, kBits>();
    default: return number_function<S>(op);
  }
}

template <Scalar S>
LaneFunction float_function(Op op) {
  switch (op) {
    case Op::Fma:
      if constexpr (is_half(S)) {
        return lanes<kHalfFma, S, S, S, S>();
      } else {
        return lanes<kFma, S, S, S, S>();
      }
    case Op::Sqrt: return unary<kSqrt, S>();
    case Op::Floor: return unary<kFloor, S>();
    case Op::Ceil: return unary<kCeil, S>();
    case Op::Trunc: return unary<kTrunc, S>();
    case Op::Round: return unary<kRound, S>();
    case Op::CopySign: return binary<kCopySign, S>();
    case Op::Bitcast: return unary<kCanonicalBits<S>, bits_type(S)>();
    default: return number_function<S>(op);
  }
}

template <Scalar From>
LaneFunction cast_function(Scalar result) {
  return with_type(result, []<Scalar To>(Tag<To>) {
    constexpr Scalar kTo = is_integer(To) && is_integer(From) ? signless(To) : To;
    return lanes<kCast<kTo>, kTo, From>();
  });
}

}  // namespace

LaneFunction lane_function(Op op, Scalar result, Scalar operand) {
  if (op == Op::Not && operand == Scalar::Bool) return unary<kNotBool, Scalar::U8>();
  const LaneFunction function = with_type(operand, [=]<Scalar S>(Tag<S>) {
    // Otherwise a bool is a byte that holds 0 or 1.
    constexpr Scalar kNumber = S == Scalar::Bool ? Scalar::U8 : S;
    if (op == Op::Cast) return cast_function<kNumber>(result);
    if constexpr (is_float(S)) {
      return float_function<S>(op);
    } else {
      return integer_function<kNumber>(op);
    }
  });
  if (function == nullptr) {
    internal_error(
        fmt::format("{} of {} has no scalar meaning", info(op).spelling, name_of(operand)));
  }
  return function;
}

Literal evaluate(Op op, Scalar result, std::span<const Literal> operands) {
  struct alignas(8) Cell {
    std::byte bytes[8];
  };
  std::array<Cell, 3> cells{};
  std::array<const void*, 3> addresses{};
  for (std::size_t position = 0; position < operands.size(); ++position) {
    operands[position].store(cells.at(position).bytes);
    addresses.at(position) = cells.at(position).bytes;
  }
  Cell answer{};
  lane_function(op, result, operands.back().type)(answer.bytes, addresses.data(), 1);
  const Literal value = Literal::load(result, answer.bytes);
  return value.is_nan() ? Literal::nan(result) : value;
}

}  // namespace vyre
