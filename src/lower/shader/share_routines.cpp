#include "lower/shader/share_routines.h"

#include <map>

#include "ir/rewriter.h"
#include "lower/shader/route_floats.h"
#include "lower/shader/soft_float.h"

namespace vyre::shader {
namespace {

// Each round picks among all the calls, which must stay cheap beside the routine.
constexpr std::size_t kFewestCalls = 3;
constexpr std::size_t kMostCalls = 16;
constexpr std::size_t kShortestRoutine = 100;

// Calls of one routine from `first` on, with only unmarked arithmetic between them.
std::vector<ValueId> calls_from(const Function& function, ValueId first) {
  const std::optional<FloatCall> wanted = emulated_call(function, function[first]);
  std::vector<ValueId> calls;
  for (std::uint32_t k = index_of(first); k < function.body.size(); ++k) {
    const Inst& inst = function[ValueId{k}];
    const std::optional<FloatCall> call = emulated_call(function, inst);
    if (!is_pure(inst.op) || (call && call != wanted) || calls.size() == kMostCalls) break;
    if (call) calls.push_back(ValueId{k});
  }
  return calls;
}

void emit_shared(Rewriter& rewriter, const std::vector<ValueId>& calls) {
  Builder& builder = rewriter.builder();
  const Function& source = rewriter.source();
  const Inst& model = source[calls.front()];
  std::vector<Variable> results;
  results.reserve(calls.size());
  for (std::size_t k = 0; k < calls.size(); ++k) {
    results.push_back(builder.variable(builder.constant({model.type.scalar, 0})));
  }
  const auto replay = [&](const std::function<void(std::size_t)>& before_call) {
    std::uint32_t position = index_of(calls.front());
    for (std::size_t k = 0; k < calls.size(); ++k, ++position) {
      while (ValueId{position} != calls[k]) rewriter.copy(ValueId{position++});
      before_call(k);
      rewriter.replace(calls[k], results[k].get());
    }
  };

  builder.for_range(0, calls.size(), [&](Val round) {
    std::vector<Val> picked(model.operand_count);
    replay([&](std::size_t k) {
      const Vals operands = rewriter.operands(source[calls[k]]);
      for (std::size_t i = 0; i < picked.size(); ++i) {
        picked[i] = k == 0 ? operands[i] : select(round == k, operands[i], picked[i]);
      }
    });
    const Val result = rewriter.emit_like(model, picked);
    for (std::size_t k = 0; k < calls.size(); ++k) {
      results[k].set(select(round == k, result, results[k].get()));
    }
  });
  replay([](std::size_t) {});
}

}  // namespace

Function share_routines(const Function& kernel, const Routes& routes) {
  std::map<FloatCall, std::size_t> lengths;
  const auto is_long = [&](const FloatCall& call) {
    std::size_t& length = lengths[call];
    if (length == 0) length = exact_routine(call, routes).body.size();
    return length >= kShortestRoutine;
  };

  Builder builder(kernel);
  Rewriter rewriter(kernel, builder);
  for (std::uint32_t k = 0; k < kernel.body.size(); ++k) {
    const ValueId id{k};
    const std::optional<FloatCall> call = emulated_call(kernel, kernel[id]);
    const std::vector<ValueId> calls =
        call && is_long(*call) ? calls_from(kernel, id) : std::vector<ValueId>();
    if (calls.size() < kFewestCalls) {
      rewriter.copy(id);
      continue;
    }
    emit_shared(rewriter, calls);
    k = index_of(calls.back());
  }
  return builder.finish();
}

}  // namespace vyre::shader
