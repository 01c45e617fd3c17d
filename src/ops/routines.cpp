#include "ops/routines.h"

#include <map>
#include <mutex>

#include "frontend/frontend.h"

namespace vyre::ops {

const Function& float_routine(std::initializer_list<std::string_view> files, std::string_view name,
                              Scalar type, std::size_t arity) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, Scalar>, Function> compiled;
  const std::scoped_lock lock(mutex);
  const std::pair key(std::string(name), type);
  if (const auto entry = compiled.find(key); entry != compiled.end()) return entry->second;

  std::string text(embedded_source(type == Scalar::F64 ? "math/f64.vyre" : "math/f32.vyre"));
  for (const std::string_view file : files) text += embedded_source(file);
  const RoutineLibrary library({"<library>", text});
  return compiled.emplace(key, library.compile(name, std::vector(arity, type))).first->second;
}

const Function& math_routine(Op op, Scalar type) {
  const auto from = [&](auto... files) -> const Function& {
    return float_routine({"math/common.vyre", files...}, info(op).spelling, type,
                         info(op).form == Form::Binary ? 2 : 1);
  };
  switch (op) {
    case Op::Exp:
    case Op::Exp2:
    case Op::Expm1:
    case Op::Sinh:
    case Op::Cosh:
    case Op::Tanh:
    case Op::Erf: return from("math/exp.vyre");
    case Op::Log:
    case Op::Log2:
    case Op::Log1p: return from("math/log.vyre");
    case Op::Pow: return from("math/exp.vyre", "math/log.vyre", "math/pow.vyre");
    case Op::Sin:
    case Op::Cos:
    case Op::Tan: return from("math/trig.vyre");
    case Op::Asin:
    case Op::Acos:
    case Op::Atan:
    case Op::Atan2: return from("math/inverse_trig.vyre");
    case Op::Rsqrt: return from();
    default: internal_error("an instruction has no definition in the math library");
  }
}

}  // namespace vyre::ops
