#include "lower/share_reciprocals.h"

#include "ir/rewriter.h"
#include "ir/uniformity.h"

namespace vyre {
namespace {

constexpr std::int64_t kShortestRow = 8;  // That repays a division in f64.

// One correction of a product by the rounded reciprocal gives the rounded f64 quotient (Markstein).
// Nothing made from two f32 can overflow or underflow there, and f64 has over twice the digits, so
// rounding again gives the f32 quotient, subnormal or not.
Val divide_through_f64(Val dividend, Val divisor) {
  // The row's part comes first, so that each point is widened only when it can be finished.
  const Val b = cast(Scalar::F64, divisor);
  const Val reciprocal = 1.0 / b;
  const Val minus_b = -b;
  const Val a = cast(Scalar::F64, dividend);
  const Val estimate = a * reciprocal;
  const Val corrected = fma(fma(estimate, minus_b, a), reciprocal, estimate);
  // With a zero or an infinity the estimate is right, and the correction loses it.
  return cast(Scalar::F32, select(abs(corrected) > 0.0, corrected, estimate));
}

}  // namespace

void share_reciprocals(Group& group) {
  if (!group.reduced_axis || !group.body.contains(Op::Div)) return;
  if (group.domain[*group.reduced_axis].constant().value_or(kShortestRow) < kShortestRow) return;
  const Function& body = group.body;
  const Table<ValueId, bool> varies = varies_along_row(body, *group.reduced_axis);
  int depth = 0;  // Inside a scope, the reciprocal would be computed at every point.
  group.body = rewrite(body, [&](Builder&, const Inst& inst, Vals x) -> std::optional<Val> {
    depth += opens_scope(inst.op) ? 1 : inst.op == Op::End ? -1 : 0;
    if (inst.op != Op::Div || inst.type != Scalar::F32 || depth > 0 ||
        !varies[body.operands(inst)[0]] || varies[body.operands(inst)[1]]) {
      return std::nullopt;
    }
    return divide_through_f64(x[0], x[1]);
  });
}

}  // namespace vyre
