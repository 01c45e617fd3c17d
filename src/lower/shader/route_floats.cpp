#include "lower/shader/route_floats.h"

#include <algorithm>
#include <cmath>

#include "ir/rewriter.h"
#include "lower/shader/soft_float.h"

namespace vyre::shader {
namespace {

constexpr std::uint64_t kEmulatedMark =
    1;  // An immediate, which these instructions otherwise lack.
// A second try keeps the inputs of its stretch in registers, and needs many of its own, so after
// this many fragile instructions a stretch ends at the first chance.
constexpr int kFragilePerStretch = 16;
constexpr int kAboveAll = 4000;
constexpr int kBelowAll = -4000;

// A float is zero, or NaN, or at least 2^floor in magnitude.
struct Magnitude {
  int floor = kBelowAll;
  bool nonzero = false;
};

using Magnitudes = Table<ValueId, Magnitude>;
using Floors = std::array<int, 3>;  // One for each operand.

FloatCall call_of(const Function& function, const Inst& inst) {
  return {inst.op, inst.type.scalar, function[function.operands(inst)[0]].type.scalar};
}

// `cancelled` is the floor of a sum of two terms that are not zero.
Magnitude sum_of(Magnitude a, Magnitude b, int cancelled) {
  return {std::min({cancelled, b.nonzero ? kAboveAll : a.floor, a.nonzero ? kAboveAll : b.floor})};
}

Magnitude product_of(Magnitude a, Magnitude b) {
  return {a.floor + b.floor, a.nonzero && b.nonzero};
}

// The magnitude of a result before it is rounded. Terms cancel only if they are within a factor of
// two, and what is then left is a multiple of the last place of both.
Magnitude unrounded_magnitude(const Function& function, const Inst& inst, const Magnitudes& known) {
  const auto operand = [&](std::size_t k) { return known[function.operands(inst)[k]]; };
  const auto either = [](Magnitude a, Magnitude b) {
    return Magnitude{std::min(a.floor, b.floor), a.nonzero && b.nonzero};
  };
  const int fraction_bits = FloatFormat(inst.type.scalar).fraction_bits;
  switch (inst.op) {
    case Op::Const: {
      const double value = Literal{inst.type.scalar, inst.immediate}.as_double();
      return {value != 0 && std::isfinite(value) ? std::ilogb(value) : kAboveAll, value != 0};
    }
    case Op::Neg:
    case Op::Abs: return operand(0);
    case Op::Min:
    case Op::Max: return either(operand(0), operand(1));
    case Op::Select: return either(operand(1), operand(2));
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return {0};
    case Op::Cast: return is_float(call_of(function, inst).operand) ? operand(0) : Magnitude{0};
    case Op::Sqrt: return {operand(0).floor >> 1, operand(0).nonzero};
    case Op::Mul: return product_of(operand(0), operand(1));
    case Op::Add:
    case Op::Sub:
      return sum_of(operand(0), operand(1),
                    std::max(operand(0).floor, operand(1).floor) - fraction_bits - 1);
    case Op::Fma: {
      const Magnitude product = product_of(operand(0), operand(1));
      return sum_of(product, operand(2),
                    std::max(product.floor, operand(2).floor - 2) - 2 * fraction_bits);
    }
    default: return {};
  }
}

Magnitude magnitude_of(const Function& function, const Inst& inst, const Magnitudes& known) {
  if (!is_float(inst.type.scalar)) return {};
  const Magnitude exact = unrounded_magnitude(function, inst, known);
  const int least = FloatFormat(inst.type.scalar).least_exponent();
  if (exact.floor < least) return {least};
  return {std::min(exact.floor, kAboveAll), exact.nonzero};
}

// The floors that the operands need, so that a device that flushes subnormals is exact. A quotient
// must be tested as well.
Floors floors_needed(const Function& function, const Inst& inst, const Magnitudes& known) {
  constexpr Floors kNone = {kBelowAll, kBelowAll, kBelowAll};
  const FloatCall call = call_of(function, inst);
  const std::span<const ValueId> ids = function.operands(inst);
  const auto operand = [&](std::size_t k) { return known[ids[k]]; };
  const FloatFormat format(call.operand);
  const int normal = format.least_normal_exponent();

  // Shares what a product needs between its factors, asking nothing new of one that is settled.
  const auto factors = [&](int total) -> Floors {
    const auto is_settled = [&](std::size_t k) {
      return function[ids[k]].op == Op::Const || operand(k).floor > total / 2;
    };
    if (operand(0).floor + operand(1).floor >= total) return {normal, normal, normal};
    if (is_settled(1)) return {std::max(total - operand(1).floor, normal), normal, normal};
    if (is_settled(0)) return {normal, std::max(total - operand(0).floor, normal), normal};
    return {total / 2, total / 2, normal};
  };

  if (info(inst.op).form == Form::Compare) {
    const auto is_normal = [&](Magnitude a) { return a.nonzero && a.floor >= normal; };
    if (is_normal(operand(0)) || is_normal(operand(1))) return kNone;
  }
  switch (inst.op) {
    case Op::Add:
    case Op::Sub: {
      const int anchor = normal + format.fraction_bits + 1;
      return operand(0).floor > operand(1).floor ? Floors{anchor, normal} : Floors{normal, anchor};
    }
    case Op::Mul: return factors(normal);
    case Op::Fma: {
      const int anchor = normal + 2 * format.fraction_bits;
      if (operand(2).nonzero && operand(2).floor - 2 >= anchor) return {normal, normal, normal};
      return factors(anchor);
    }
    case Op::Cast:
      if (std::min(call.result, call.operand) != Scalar::F32) return kNone;
      return {FloatFormat(Scalar::F32).least_normal_exponent()};
    default: return {normal, normal};
  }
}

// Whether a float is not zero, yet below 2^floor in magnitude.
Val is_below(Val number, int floor) {
  const FloatFormat format(number.scalar());
  const Val doubled = bits_in(number) + bits_in(number);  // Loses the sign.
  return doubled - 1 < 2 * format.power(std::min(floor, format.bias + 1)) - 1;
}

Val may_have_underflowed(Val dividend, Val quotient) {
  const std::uint64_t infinity = FloatFormat(quotient.scalar()).infinity();
  return (bits_in(quotient) & infinity) == 0 && (bits_in(dividend) << 1) != 0;
}

class Router {
 public:
  Router(const Function& source, const Routes& routes)
      : source_(source),
        routes_(routes),
        builder_(source),
        rewriter_(source, builder_),
        last_use_(source.body.size()),
        is_doubtful_(source.body.size()) {
    for (const ValueId id : source.body.ids()) {
      proved_.add(magnitude_of(source, source[id], proved_));
      for (const ValueId operand : source.operands(source[id])) last_use_[operand] = id;
    }
    tested_ = proved_;
  }

  Function run() {
    std::vector<ValueId> arithmetic;
    for (const ValueId id : source_.body.ids()) {
      const Inst& inst = source_[id];
      if (is_pure(inst.op) && inst.type.is_scalar()) {
        arithmetic.push_back(id);
        continue;
      }
      emit_arithmetic(arithmetic);
      arithmetic.clear();
      rewriter_.copy(id);
    }
    emit_arithmetic(arithmetic);
    return builder_.finish();
  }

 private:
  std::optional<Setting> setting_at(ValueId id) const {
    const Inst& inst = source_[id];
    if (inst.operand_count == 0) return std::nullopt;
    // Every device can tell a NaN.
    const std::span<const ValueId> operands = source_.operands(inst);
    if ((inst.op == Op::Eq || inst.op == Op::Ne) && operands[0] == operands[1]) return std::nullopt;
    return setting_of(call_of(source_, inst));
  }

  bool is_always_emulated(ValueId id) const {
    const std::optional<Setting> setting = setting_at(id);
    return setting && !routes_.is_open() && routes_.route(*setting) == Route::Emulated;
  }

  // Whether the native instruction is right only sometimes.
  bool is_fragile(ValueId id) const {
    const std::optional<Setting> setting = setting_at(id);
    if (!setting) return false;
    if (routes_.is_open()) return true;
    if (routes_.route(*setting) != Route::Guarded) return false;
    const Inst& inst = source_[id];
    const Floors floors = floors_needed(source_, inst, proved_);
    for (std::size_t k = 0; k < inst.operand_count; ++k) {
      if (proved_[source_.operands(inst)[k]].floor < floors[k]) return true;
    }
    return inst.op == Op::Div;
  }

  void copy(ValueId id, bool emulated) {
    Inst inst = source_[id];
    if (emulated) inst.immediate = kEmulatedMark;
    builder_.origin = inst.origin;
    rewriter_.replace(id, rewriter_.emit_like(inst, rewriter_.operands(inst)));
  }

  void emit_arithmetic(std::span<const ValueId> run) {
    while (!run.empty()) {
      if (!is_fragile(run.front())) {
        copy(run.front(), is_always_emulated(run.front()));
        run = run.subspan(1);
        continue;
      }
      const std::size_t length = mark_stretch(run);
      emit_guarded(run.first(length));
      run = run.subspan(length);
    }
  }

  // Marks what depends on a fragile instruction, and gives the length of the stretch. It ends with
  // a fragile instruction, and if possible before one that starts afresh, and so needs new tests
  // anyway.
  std::size_t mark_stretch(std::span<const ValueId> run) {
    std::size_t length = 0;
    std::size_t next = 0;
    for (int fragile = 0; next < run.size(); ++next) {
      bool depends = false;
      for (const ValueId operand : source_.operands(source_[run[next]])) {
        depends |= is_doubtful_[operand];
      }
      if (is_fragile(run[next])) {
        if (fragile++ >= (depends ? 4 : 1) * kFragilePerStretch) break;
        length = next + 1;
        depends = true;
      }
      is_doubtful_[run[next]] = depends;
    }
    for (const ValueId id : run.first(next).subspan(length)) is_doubtful_[id] = false;
    return length;
  }

  void emit_guarded(std::span<const ValueId> stretch) {
    std::vector<ValueId> doubtful;
    Val doubt = builder_.boolean(false);
    for (const ValueId id : stretch) {
      copy(id, is_always_emulated(id));
      if (is_fragile(id)) doubt = add_tests(id, doubt);
      tested_[id] = magnitude_of(source_, source_[id], tested_);
      if (is_doubtful_[id]) doubtful.push_back(id);
    }
    emit_second_try(routes_.is_open() ? doubt_by_setting(doubtful, doubt) : doubt, doubtful);

    // What the tests showed does not hold for a lane that took the branch.
    for (const ValueId id : stretch) {
      is_doubtful_[id] = false;
      tested_[id] = proved_[id];
      for (const ValueId operand : source_.operands(source_[id])) {
        tested_[operand] = proved_[operand];
      }
    }
  }

  Val add_tests(ValueId id, Val doubt) {
    const Inst& inst = source_[id];
    const std::span<const ValueId> operands = source_.operands(inst);
    const Floors floors = floors_needed(source_, inst, tested_);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (tested_[operands[k]].floor >= floors[k]) continue;
      doubt = doubt || is_below(rewriter_[operands[k]], floors[k]);
      tested_[operands[k]].floor = floors[k];
    }
    if (inst.op != Op::Div) return doubt;
    return doubt || may_have_underflowed(rewriter_[operands[0]], rewriter_[id]);
  }

  // With open routes, a stretch takes the slowest route of any of its instructions.
  Val doubt_by_setting(std::span<const ValueId> stretch, Val doubt) {
    std::array<bool, kSettingCount> seen{};
    Val slowest = builder_.u32(index_of(Route::Native));
    for (const ValueId id : stretch) {
      const std::optional<Setting> setting = setting_at(id);
      if (!setting || std::exchange(seen[index_of(*setting)], true)) continue;
      slowest = max(slowest, routes_.value(builder_, *setting));
    }
    return slowest == index_of(Route::Emulated) || (slowest == index_of(Route::Guarded) && doubt);
  }

  void emit_second_try(Val doubt, std::span<const ValueId> doubtful) {
    std::vector<std::pair<ValueId, Variable>> results;
    for (const ValueId id : doubtful) {
      if (last_use_[id] > doubtful.back()) {
        results.emplace_back(id, builder_.variable(rewriter_[id]));
      }
    }
    builder_.when(doubt, [&] {
      for (const ValueId id : doubtful) copy(id, is_fragile(id) || is_always_emulated(id));
      for (const auto& [id, result] : results) result.set(rewriter_[id]);
    });
    for (const auto& [id, result] : results) rewriter_.replace(id, result.get());
  }

  const Function& source_;
  const Routes& routes_;
  Builder builder_;
  Rewriter rewriter_;
  Magnitudes proved_;
  Magnitudes tested_;  // What holds if no test so far in this stretch has raised a doubt.
  Table<ValueId, ValueId> last_use_;
  Table<ValueId, bool> is_doubtful_;
};

}  // namespace

Function route_floats(const Function& kernel, const Routes& routes) {
  return Router(kernel, routes).run();
}

std::optional<FloatCall> emulated_call(const Function& function, const Inst& inst) {
  if (inst.immediate != kEmulatedMark || inst.operand_count == 0) return std::nullopt;
  const FloatCall call = call_of(function, inst);
  return setting_of(call) ? std::optional(call) : std::nullopt;
}

}  // namespace vyre::shader
