// The scalar meanings, against MPFR for floats and 128-bit arithmetic for integers.
#include "ir/evaluate.h"

#include <doctest/doctest.h>

#include <cstdint>

#define MPFR_USE_INTMAX_T
#define MPFR_USE_NO_MACRO  // The macros would outlive the temporaries given to them.
#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace vyre {
namespace {

using enum Scalar;
using Wide = __int128_t;

constexpr std::array kFloats = {F16, BF16, F32, F64};
constexpr std::array kIntegers = {U8, U16, U32, U64, I8, I16, I32, I64};

struct Format {
  int fraction;
  int exponent;

  explicit Format(Scalar type)
      : fraction(type == F16    ? 10
                 : type == BF16 ? 7
                 : type == F32  ? 23
                                : 52),
        exponent(static_cast<int>(bits_of(type)) - 1 - fraction) {}
  int bias() const { return (1 << (exponent - 1)) - 1; }
};

// Decoded from the definition of the format.
double decode(Literal value) {
  const Format format(value.type);
  const std::uint64_t unit = std::uint64_t{1} << format.fraction;
  const std::uint64_t fraction = value.bits % unit;
  const auto exponent = static_cast<int>(value.bits / unit % (1U << format.exponent));
  double magnitude = std::ldexp(static_cast<double>(fraction + (exponent == 0 ? 0 : unit)),
                                std::max(exponent, 1) - format.bias() - format.fraction);
  if (exponent == (1 << format.exponent) - 1) magnitude = fraction == 0 ? INFINITY : NAN;
  return (value.bits & sign_bit_of(value.type)) != 0 ? -magnitude : magnitude;
}

Wide integer_of(Literal value) {
  const bool negative = is_signed(value.type) && (value.bits & sign_bit_of(value.type)) != 0;
  return Wide{value.bits} - (negative ? Wide{1} << bits_of(value.type) : 0);
}

class Real {
 public:
  explicit Real(mpfr_prec_t precision) { mpfr_init2(value_, precision); }
  explicit Real(Literal value) : Real(64) {
    if (is_float(value.type)) {
      mpfr_set_d(value_, decode(value), MPFR_RNDN);
    } else if (is_signed(value.type)) {
      mpfr_set_sj(value_, static_cast<std::intmax_t>(integer_of(value)), MPFR_RNDN);
    } else {
      mpfr_set_uj(value_, value.bits, MPFR_RNDN);
    }
  }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }

 private:
  mpfr_t value_;
};

// What `compute` gives when it is rounded once to the type.
double rounded(Scalar type, const std::function<int(mpfr_ptr)>& compute) {
  const Format format(type);
  Real result(format.fraction + 1);
  int direction = compute(result.get());
  const mpfr_exp_t least = mpfr_get_emin();
  const mpfr_exp_t most = mpfr_get_emax();
  mpfr_set_emin(2 - format.bias() - format.fraction);
  mpfr_set_emax(format.bias() + 1);
  direction = mpfr_check_range(result.get(), direction, MPFR_RNDN);
  mpfr_subnormalize(result.get(), direction, MPFR_RNDN);
  mpfr_set_emin(least);
  mpfr_set_emax(most);
  return mpfr_get_d(result.get(), MPFR_RNDN);
}

bool same(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// Edge values, values with few bits set or few clear, which make ties, and arbitrary ones.
std::vector<Literal> samples(Scalar type, std::uint32_t seed) {
  std::mt19937_64 random(seed);
  const std::uint64_t sign = sign_bit_of(type);
  std::vector<std::uint64_t> edges = {0, 1, 2, sign - 1, sign - 2, bits_of(type)};
  std::uint64_t one = 0;
  int fraction = 0;
  if (is_float(type)) {
    fraction = Format(type).fraction;
    const std::uint64_t unit = std::uint64_t{1} << fraction;
    one = unit * static_cast<std::uint64_t>(Format(type).bias());
    edges.insert(edges.end(), {unit, unit - 1, one, one - unit, sign - unit, sign - unit - 1});
  }
  std::vector<Literal> values;
  for (int k = 0; k < 3001; ++k) {
    std::uint64_t bits = random();
    const auto bit = [&](int among) { return std::uint64_t{1} << random() % among; };
    const int choice = static_cast<int>(random() % 5);
    if (choice == 0) bits = edges[random() % edges.size()];
    if (choice == 1) bits >>= random() % 64;
    if (choice >= 2 && choice <= 3) {
      const int digits = is_float(type) ? fraction : static_cast<int>(bits_of(type));
      bits = bit(digits);
      bits += bit(digits);
      bits += random() % 3 - 1;
      if (is_float(type)) bits += one + ((random() % 96 - 28) << fraction);
    }
    values.push_back({type, (bits ^ (random() % 2 == 0 ? sign : 0)) & mask_of(type)});
  }
  return values;
}

using Column = std::vector<Literal>;

// All at once, as the interpreter does, and checked against one at a time, as the folder does.
Column run_lanes(Op op, Scalar result, const std::vector<Column>& operands) {
  const std::size_t count = operands[0].size();
  std::vector<std::vector<std::byte>> arrays;
  std::vector<const void*> addresses;
  for (const Column& column : operands) {
    const std::size_t size = size_of(column[0].type);
    std::vector<std::byte>& array = arrays.emplace_back(count * size);
    for (std::size_t k = 0; k < count; ++k) column[k].store(&array[k * size]);
    addresses.push_back(array.data());
  }
  std::vector<std::byte> out(count * size_of(result));
  lane_function(op, result, operands.back()[0].type)(out.data(), addresses.data(), count);
  Column results;
  std::size_t disagreements = 0;
  for (std::size_t k = 0; k < count; ++k) {
    const Literal value = Literal::load(result, &out[k * size_of(result)]);
    results.push_back(value.is_nan() ? Literal::nan(result) : value);
    Column lane;
    for (const Column& column : operands) lane.push_back(column[k]);
    disagreements += evaluate(op, result, lane) == results.back() ? 0 : 1;
  }
  CHECK(disagreements == 0);
  return results;
}

// `accepts` sees the operands and then the result.
void check_op(Op op, Scalar result, Scalar type, std::uint32_t arity,
              const std::function<bool(const Column&, Literal)>& accepts) {
  std::vector<Column> operands(arity);
  for (std::uint32_t k = 0; k < arity; ++k) operands[k] = samples(type, k + 1);
  const Column results = run_lanes(op, result, operands);
  for (std::size_t k = 0; k < results.size(); ++k) {
    Column lane(arity);
    for (std::uint32_t position = 0; position < arity; ++position)
      lane[position] = operands[position][k];
    if (accepts(lane, results[k])) continue;
    std::string text = std::string(info(op).spelling) + " of " + std::string(name_of(type));
    for (const Literal operand : lane) text += " " + to_string(operand);
    FAIL_CHECK(text, " gave ", to_string(results[k]), " as ", std::string(name_of(result)));
    return;
  }
}

Literal run(Op op, Scalar result, const Column& operands) { return evaluate(op, result, operands); }

TEST_CASE("float arithmetic rounds once") {
  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
  const std::pair<Op, Unary> unary[] = {{Op::Sqrt, mpfr_sqrt},      {Op::Neg, mpfr_neg},
                                        {Op::Abs, mpfr_abs},        {Op::Floor, mpfr_rint_floor},
                                        {Op::Ceil, mpfr_rint_ceil}, {Op::Trunc, mpfr_rint_trunc},
                                        {Op::Round, mpfr_rint}};
  const std::pair<Op, Binary> binary[] = {{Op::Add, mpfr_add}, {Op::Sub, mpfr_sub},
                                          {Op::Mul, mpfr_mul}, {Op::Div, mpfr_div},
                                          {Op::Min, mpfr_min}, {Op::Max, mpfr_max}};
  for (const Scalar type : kFloats) {
    for (const auto& row : unary) {
      check_op(row.first, type, type, 1, [&](const Column& x, Literal y) {
        return same(decode(y), rounded(type, [&](mpfr_ptr r) {
                      return row.second(r, Real(x[0]).get(), MPFR_RNDN);
                    }));
      });
    }
    for (const auto& row : binary) {
      check_op(row.first, type, type, 2, [&](const Column& x, Literal y) {
        if (std::isnan(decode(x[0])) || std::isnan(decode(x[1]))) return std::isnan(decode(y));
        return same(decode(y), rounded(type, [&](mpfr_ptr r) {
                      return row.second(r, Real(x[0]).get(), Real(x[1]).get(), MPFR_RNDN);
                    }));
      });
    }
    check_op(Op::Fma, type, type, 3, [&](const Column& x, Literal y) {
      return same(decode(y), rounded(type, [&](mpfr_ptr r) {
                    return mpfr_fma(r, Real(x[0]).get(), Real(x[1]).get(), Real(x[2]).get(),
                                    MPFR_RNDN);
                  }));
    });
  }
}

TEST_CASE("a tiny addend breaks the tie in a 16-bit fma") {
  // 3 * 87 is 261, halfway between the bf16 values 260 and 262.
  const Literal three = {BF16, 0x4040};
  const Literal other = {BF16, 0x42ae};
  CHECK(decode(run(Op::Fma, BF16, {three, other, {BF16, 0}})) == 260);
  CHECK(decode(run(Op::Fma, BF16, {three, other, {BF16, 1}})) == 262);
}

TEST_CASE("comparisons") {
  for (const Scalar type : kScalars) {
    const auto check = [&](Op op, auto holds) {
      check_op(op, Bool, type, 2, [&](const Column& x, Literal y) {
        return (y.bits == 1) == (is_float(type) ? holds(decode(x[0]), decode(x[1]))
                                                : holds(integer_of(x[0]), integer_of(x[1])));
      });
    };
    check(Op::Eq, std::equal_to<>());
    check(Op::Ne, std::not_equal_to<>());
    if (type == Bool) continue;
    check(Op::Lt, std::less<>());
    check(Op::Le, std::less_equal<>());
  }
}

TEST_CASE("every cast") {
  for (const Scalar from : kScalars) {
    for (const Scalar to : kScalars) {
      check_op(Op::Cast, to, from, 1, [&](const Column& x, Literal y) {
        if (is_float(to)) {
          return same(decode(y), rounded(to, [&](mpfr_ptr r) {
                        return mpfr_set(r, Real(x[0]).get(), MPFR_RNDN);
                      }));
        }
        if (to == Bool)
          return (y.bits == 1) == (is_float(from) ? decode(x[0]) != 0 : x[0].bits != 0);
        if (!is_float(from))
          return y.bits == static_cast<std::uint64_t>(integer_of(x[0]) & mask_of(to));
        const double value = std::isnan(decode(x[0])) ? 0 : std::clamp(decode(x[0]), -1e30, 1e30);
        const Wide lowest = is_signed(to) ? -Wide{sign_bit_of(to)} : 0;
        return integer_of(y) == std::clamp(static_cast<Wide>(value), lowest, lowest + mask_of(to));
      });
    }
  }
}

TEST_CASE("casts to 16-bit floats do not round twice") {
  CHECK(Literal::from_double(F16, 1 + 0x1p-11 + 0x1p-40).bits == 0x3c01);
  CHECK(Literal::from_double(BF16, 1 + 0x1p-8 + 0x1p-40).bits == 0x3f81);
  CHECK(Literal::from_integer(BF16, (1LL << 62) + (1LL << 54) + 1).bits == 0x5e81);
  CHECK(run(Op::Cast, BF16, {{F32, 0x7fff8c22}}).bits == 0x7fc0);
}

TEST_CASE("integer arithmetic") {
  using Meaning = std::function<Wide(Wide, Wide)>;
  for (const Scalar type : kIntegers) {
    const int width = static_cast<int>(bits_of(type));
    const auto bit = [&](Wide a, Wide k) { return a >> static_cast<int>(k & (width - 1)) & 1; };
    const auto gather = [&](const std::function<Wide(int)>& at) {
      Wide bits = 0;
      for (int k = 0; k < width; ++k) bits |= at(k) << k;
      return bits;
    };
    const auto zeros = [&](Wide a, int first, int step) {
      int count = 0;
      while (count < width && bit(a, first + step * count) == 0) ++count;
      return count;
    };
    const auto product = [](Wide a, Wide b) { return static_cast<__uint128_t>(a) * b; };
    const std::pair<Op, Meaning> meanings[] = {
        {Op::Add, [](Wide a, Wide b) { return a + b; }},
        {Op::Sub, [](Wide a, Wide b) { return a - b; }},
        {Op::Mul, product},
        {Op::MulHigh, [&](Wide a, Wide b) { return product(a, b) >> width; }},
        {Op::Div, [](Wide a, Wide b) { return b == 0 ? -1 : a / b; }},
        {Op::Rem, [](Wide a, Wide b) { return b == 0 ? a : a % b; }},
        {Op::Min, [](Wide a, Wide b) { return a < b ? a : b; }},
        {Op::Max, [](Wide a, Wide b) { return a < b ? b : a; }},
        {Op::And, [](Wide a, Wide b) { return a & b; }},
        {Op::Or, [](Wide a, Wide b) { return a | b; }},
        {Op::Xor, [](Wide a, Wide b) { return a ^ b; }},
        {Op::Shl, [&](Wide a, Wide b) { return a << (b & (width - 1)); }},
        {Op::Shr, [&](Wide a, Wide b) { return a >> (b & (width - 1)); }},
        {Op::Rotl, [&](Wide a, Wide b) { return gather([&](int k) { return bit(a, k - b); }); }},
        {Op::Rotr, [&](Wide a, Wide b) { return gather([&](int k) { return bit(a, k + b); }); }},
        {Op::Neg, [](Wide a, Wide) { return -a; }},
        {Op::Abs, [](Wide a, Wide) { return a < 0 ? -a : a; }},
        {Op::Not, [](Wide a, Wide) { return -1 - a; }},
        {Op::Clz, [&](Wide a, Wide) { return zeros(a, width - 1, -1); }},
        {Op::Ctz, [&](Wide a, Wide) { return zeros(a, 0, 1); }},
        {Op::ReverseBits, [&](Wide a, Wide) { return gather([&](int k) { return bit(a, ~k); }); }},
        {Op::Popcount, [&](Wide a, Wide) {
           Wide count = 0;
           for (int k = 0; k < width; ++k) count += bit(a, k);
           return count;
         }}};
    for (const auto& row : meanings) {
      const std::uint32_t arity = info(row.first).form == Form::Unary ? 1 : 2;
      check_op(row.first, type, type, arity, [&](const Column& x, Literal y) {
        return Wide{y.bits} == (row.second(integer_of(x[0]), integer_of(x.back())) & mask_of(type));
      });
    }
    const Literal least = {type, sign_bit_of(type)};
    if (!is_signed(type)) continue;
    CHECK(run(Op::Div, type, {least, {type, mask_of(type)}}) == least);
    CHECK(run(Op::Rem, type, {least, {type, mask_of(type)}}).bits == 0);
  }
}

TEST_CASE("bools and select") {
  const Literal no = {Bool, 0};
  const Literal yes = {Bool, 1};
  CHECK(run(Op::Not, Bool, {yes}) == no);
  CHECK(run(Op::Not, Bool, {no}) == yes);
  CHECK(run(Op::Xor, Bool, {yes, yes}) == no);
  for (const Scalar type : kScalars) {
    const std::vector<Column> x = {samples(Bool, 1), Column(3001, {type, 1}),
                                   Column(3001, {type, 0})};
    const Column chosen = run_lanes(Op::Select, type, x);
    CHECK(std::equal(chosen.begin(), chosen.end(), x[0].begin(),
                     [](Literal a, Literal b) { return a.bits == b.bits; }));
  }
}

TEST_CASE("the sign and payload of a NaN cannot be observed") {
  const std::uint64_t quiet[] = {0x7e00, 0x7fc0, 0x7fc00000, 0x7ff8000000000000};
  for (std::size_t k = 0; k < kFloats.size(); ++k) {
    const Scalar type = kFloats[k];
    CHECK(Literal::nan(type).bits == quiet[k]);
    check_op(Op::Bitcast, unsigned_of(type), type, 1, [&](const Column& x, Literal y) {
      return y.bits == (std::isnan(decode(x[0])) ? quiet[k] : x[0].bits);
    });
    check_op(Op::CopySign, type, type, 2, [](const Column& x, Literal y) {
      const bool negative = !std::isnan(decode(x[1])) && std::signbit(decode(x[1]));
      return same(decode(y), negative ? -std::fabs(decode(x[0])) : std::fabs(decode(x[0])));
    });
  }
}

TEST_CASE("literals print in the fewest digits that read back") {
  CHECK(to_string(Literal::from_double(F32, 0.1)) == "0.1");
  CHECK(to_string(Literal::from_double(F16, 0.1)) == "0.1");
  CHECK(to_string(Literal::from_double(BF16, 3.14159)) == "3.14");
  CHECK(to_string(Literal::from_double(F32, 1e30)) == "1e+30");
  CHECK(to_string(Literal::from_double(F16, -0.0)) == "-0");
  CHECK(to_string(Literal::lowest(BF16)) == "-inf");
  CHECK(to_string(Literal::lowest(I8)) == "-128");
  CHECK(to_string(Literal{F32, 0xffc00001}) == "nan");
  for (const Scalar type : kScalars) {
    for (const Literal value : samples(type, 7)) {
      const Literal expected = value.is_nan() ? Literal::nan(type) : value;
      REQUIRE(parse_literal(type, to_string(value)) == expected);
    }
  }
}

TEST_CASE("float literals round once") {
  const char* const texts[] = {"1.00048828125",
                               "1.000488281250000000000000001",
                               "1.00390625",
                               "1.0039062500000000000000001",
                               "1.0000000596046447753906250000001",
                               "1.000000178813934326171874999999",
                               "65519.99999999999999999",
                               "65520",
                               "0x1.8p3",
                               "0x1.00200000000000001p0",
                               "1e999",
                               "-1e-999",
                               "4.9e-324",
                               "7.0064923216240854e-46",
                               "2.98023223876953125000001e-8",
                               "+.5",
                               "16777217"};
  for (const Scalar type : kFloats) {
    for (const char* text : texts) {
      CAPTURE(text);
      const double expected =
          rounded(type, [&](mpfr_ptr r) { return mpfr_strtofr(r, text, nullptr, 0, MPFR_RNDN); });
      CHECK(same(decode(parse_literal(type, text).value()), expected));
    }
  }
}

TEST_CASE("text that is no value of the type is refused") {
  for (const char* text :
       {"", "-", "--1", "1 ", " 1", "1e", "0x", "0xinf", "nan(1)", "1f", "true"}) {
    CAPTURE(text);
    CHECK(!parse_literal(F32, text));
    CHECK(!parse_literal(I32, text));
  }
  CHECK(!parse_literal(U8, "256"));
  CHECK(!parse_literal(U8, "-1"));
  CHECK(!parse_literal(I8, "128"));
  CHECK(!parse_literal(I8, "1.0"));
  CHECK(!parse_literal(U64, "18446744073709551616"));
  CHECK(parse_literal(I8, "-0x80") == Literal{I8, 0x80});
}

}  // namespace
}  // namespace vyre
