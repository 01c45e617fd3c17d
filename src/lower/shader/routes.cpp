#include "lower/shader/routes.h"

namespace vyre::shader {
namespace {

// No dimension of a Program can have such a name.
std::string symbol_of(Setting setting) { return "%" + name_of(setting); }

std::optional<Setting> setting_of_cast(Scalar to, Scalar from) {
  if (to == Scalar::BF16 || from == Scalar::BF16) return std::nullopt;
  if (!is_float(from)) return setting_of(to, FloatOp::FromInteger);
  if (!is_float(to)) return setting_of(from, FloatOp::ToInteger);
  return setting_of(std::max(to, from), FloatOp::Resize);
}

}  // namespace

std::string name_of(Setting setting) {
  constexpr std::array<std::string_view, kFloatOpCount> kOpNames = {
      "add",     "mul",   "div",          "fma",        "sqrt",
      "compare", "round", "from_integer", "to_integer", "resize"};
  switch (setting) {
    case Setting::ThroughF64: return "through_f64";
    case Setting::SubgroupLanes: return "subgroup_lanes";
  }
  const std::uint32_t index = index_of(setting);
  return (index < kFloatOpCount ? "f32_" : "f64_") + std::string(kOpNames[index % kFloatOpCount]);
}

std::optional<Setting> setting_of(const FloatCall& call) {
  if (!is_float(call.operand) && !is_float(call.result)) return std::nullopt;
  switch (call.op) {
    case Op::Add:
    case Op::Sub: return setting_of(call.operand, FloatOp::Add);
    case Op::Mul: return setting_of(call.operand, FloatOp::Mul);
    case Op::Div: return setting_of(call.operand, FloatOp::Div);
    case Op::Fma: return setting_of(call.operand, FloatOp::Fma);
    case Op::Sqrt: return setting_of(call.operand, FloatOp::Sqrt);
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le: return setting_of(call.operand, FloatOp::Compare);
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return setting_of(call.operand, FloatOp::Round);
    case Op::Cast:
      return call.result == call.operand ? std::nullopt
                                         : setting_of_cast(call.result, call.operand);
    default: return std::nullopt;
  }
}

Routes::Routes() {
  values_.fill(index_of(Route::Emulated));
  set(Setting::ThroughF64, 0);
  set(Setting::SubgroupLanes, 1);
}

Routes Routes::open() {
  Routes routes;
  routes.is_open_ = true;
  return routes;
}

Val Routes::value(Builder& builder, Setting setting) const {
  return is_open_ ? builder.dim(Dim::symbol(symbol_of(setting))) : builder.u32((*this)[setting]);
}

Val Routes::choose(Builder& builder, Setting setting, Scalar type,
                   const std::function<Val()>& if_zero,
                   const std::function<Val()>& otherwise) const {
  if (!is_open_) return (*this)[setting] == 0 ? if_zero() : otherwise();
  const Variable result = builder.variable(builder.constant({type, 0}));
  builder.when(
      value(builder, setting) == 0, [&] { result.set(if_zero()); },
      [&] { result.set(otherwise()); });
  return result.get();
}

std::optional<Setting> setting_in(const Dim& dim) {
  const std::string* name = dim.symbol_name();
  if (name == nullptr || !name->starts_with('%')) return std::nullopt;
  for (const Setting setting : IdRange<Setting>(kSettingCount)) {
    if (*name == symbol_of(setting)) return setting;
  }
  return std::nullopt;
}

}  // namespace vyre::shader
