#include <algorithm>
#include <cstddef>

#include "emit/spirv/context.h"
#include "lower/shader/route_floats.h"
#include "support/error.h"

namespace vyre::spirv {
namespace {

class FunctionPrinter {
 public:
  FunctionPrinter(Context& context, const Function& function)
      : context_(context),
        module_(context.module),
        function_(function),
        code_(module_),
        memory_(context, function, code_),
        partners_(function.scope_partners()),
        result_type_(module_.declare_type(spv::OpTypeVoid)) {}

  void print(Id id, spv::FunctionControlMask control) {
    declare_parameters();
    for (const ValueId value : function_.body.ids()) values_.add(print_instruction(value));
    if (!is_terminated_) code_.add(spv::OpReturn);
    code_.finish(id, result_type_, control);
  }

 private:
  struct Scope {
    ValueId opener{};
    Id merge = 0;
    Id next = 0;    // The else block of an If, or the block that continues a loop.
    Id header = 0;  // Of a loop.
    Id counter = 0;
  };

  void declare_parameters() {
    std::map<std::uint64_t, Scalar> types;
    for (const Inst& inst : function_.body) {
      if (inst.op == Op::Param) types[inst.immediate] = inst.type.scalar;
    }
    for (const auto& [position, type] : types) {
      parameters_.push_back(code_.parameter(module_.type(type)));
    }
  }

  // A vector's value is its position in vectors_.
  Id keep(Words elements) {
    if (elements.size() == 1) return elements[0];
    vectors_.push_back(std::move(elements));
    return static_cast<Id>(vectors_.size() - 1);
  }

  Words elements_of(ValueId id) const {
    return function_[id].type.is_vector() ? vectors_[values_[id]] : Words{values_[id]};
  }

  Id print_instruction(ValueId id) {
    const Inst& inst = function_[id];
    const std::span<const ValueId> operands = function_.operands(inst);
    Words x;
    for (const ValueId operand : operands) x.push_back(values_[operand]);
    switch (info(inst.op).effect) {
      case Effect::None: return print_pure(inst, x);
      case Effect::Variable: return print_variable(inst, x);
      case Effect::Read: return keep(memory_.load(inst, x[0]));
      case Effect::Write: memory_.store(inst, x[0], elements_of(operands[1])); return 0;
      case Effect::Atomic: return memory_.atomic(inst, x[0], Words(x.begin() + 1, x.end()));
      case Effect::Subgroup: return print_subgroup(inst, x);
      case Effect::Control: return print_control(id, x);
      case Effect::Synchronise: memory_.barrier(); return 0;
      case Effect::Library:
      case Effect::Reduction:
      case Effect::Report: break;
    }
    internal_error(fmt::format("'{}' reached SPIR-V", info(inst.op).spelling));
  }

  Id print_pure(const Inst& inst, const Words& x) {
    switch (inst.op) {
      case Op::Const: return module_.constant(inst.type.scalar, inst.immediate);
      case Op::Param: return parameters_[inst.immediate];
      case Op::Dim: return print_dim(function_.dims[inst.immediate]);
      case Op::Builtin: return print_builtin(inst.builtin());
      case Op::Pack: return keep(x);
      case Op::Extract: return vectors_[x[0]][inst.immediate];
      default: break;
    }
    if (const auto call = shader::emulated_call(function_, inst)) {
      return code_.compute(spv::OpFunctionCall, inst.type.scalar, {context_.routine(*call)}, x);
    }
    const Scalar operand = function_[function_.operands(inst).back()].type.scalar;
    return print_arithmetic(code_, inst.op, inst.type.scalar, operand, x);
  }

  Id print_dim(const Dim& dim) {
    if (const auto setting = shader::setting_in(dim)) return context_.setting(*setting);
    const std::vector<Dim>& words = context_.entry.kernel->function.dims;
    const auto position = std::find(words.begin(), words.end(), dim) - words.begin();
    return context_.argument_word(
        code_, 2 * context_.entry.interface.address_count + static_cast<std::uint32_t>(position));
  }

  Id print_builtin(Builtin id) {
    const std::uint32_t axis = axis_of(id);
    if (id == Builtin::LocalIndex) return context_.builtin(code_, spv::BuiltInLocalInvocationIndex);
    if (family_of(id) == Builtin::GroupCountX) {
      return context_.push_constant(code_, offsetof(PushConstants, group_count) / 4 + axis);
    }
    const Id group = context_.builtin(code_, spv::BuiltInWorkgroupId, 3);
    return code_.compute(
        spv::OpIAdd, Scalar::U32,
        {context_.push_constant(code_, offsetof(PushConstants, first_group) / 4 + axis),
         code_.compute(spv::OpCompositeExtract, Scalar::U32, {group, axis})});
  }

  Id print_variable(const Inst& inst, const Words& x) {
    if (inst.op == Op::Get) return code_.compute(spv::OpLoad, inst.type.scalar, {x[0]});
    const Id variable = inst.op == Op::Var ? code_.variable(module_.type(inst.type.scalar)) : x[0];
    code_.add(spv::OpStore, {variable, x.back()});
    return variable;
  }

  // The device's subgroup may hold several of vyre's.
  Id print_subgroup(const Inst& inst, const Words& x) {
    const Scalar type = inst.type.scalar;
    const Id scope = module_.u32(spv::ScopeSubgroup);
    module_.require(inst.op == Op::Ballot ? spv::CapabilityGroupNonUniformBallot
                                          : spv::CapabilityGroupNonUniformShuffle);
    if (inst.op == Op::ShuffleXor) {
      return code_.compute(spv::OpGroupNonUniformShuffleXor, type, {scope}, x);
    }
    const Id lane = context_.builtin(code_, spv::BuiltInSubgroupLocalInvocationId);
    const Id size = module_.u32(kSubgroupSize);
    const Id part = code_.compute(spv::OpUDiv, Scalar::U32, {lane, size});
    if (inst.op == Op::Ballot) {
      const Id votes =
          code_.compute(spv::OpGroupNonUniformBallot, module_.vector(type, 4), {scope, x[0]});
      return code_.compute(spv::OpVectorExtractDynamic, type, {votes, part});
    }
    const Id first = code_.compute(spv::OpIMul, Scalar::U32, {part, size});
    const Id source = code_.compute(spv::OpBitwiseOr, Scalar::U32, {first, x[1]});
    return code_.compute(spv::OpGroupNonUniformShuffle, type, {scope, x[0], source});
  }

  void terminate(spv::Op op, Operands operands = {}) {
    if (!is_terminated_) code_.add(op, operands);
    is_terminated_ = true;
  }

  void begin_block(Id label) {
    code_.add(spv::OpLabel, {label});
    is_terminated_ = false;
  }

  void continue_at(Id label) {
    terminate(spv::OpBranch, {label});
    begin_block(label);
  }

  void enter_if(Id condition, Id otherwise) {
    const Id then = module_.new_id();
    terminate(spv::OpBranchConditional, {condition, then, otherwise});
    begin_block(then);
  }

  void begin_if(ValueId id, Id condition) {
    const Id merge = module_.new_id();
    const Id next = function_[partners_[id]].op == Op::Else ? module_.new_id() : merge;
    scopes_.push_back({id, merge, next});
    code_.add(spv::OpSelectionMerge, {merge, spv::SelectionControlMaskNone});
    enter_if(condition, next);
  }

  Id begin_loop(ValueId id, const Words& bounds) {
    const Scalar type = function_[id].type.scalar;
    Scope scope = {id, module_.new_id(), module_.new_id(), module_.new_id()};
    if (!bounds.empty()) {
      scope.counter = code_.variable(module_.type(type));
      code_.add(spv::OpStore, {scope.counter, bounds[0]});
    }
    scopes_.push_back(scope);
    continue_at(scope.header);
    code_.add(spv::OpLoopMerge, {scope.merge, scope.next, spv::LoopControlMaskNone});
    continue_at(module_.new_id());
    if (bounds.empty()) return 0;
    const Id round = code_.compute(spv::OpLoad, type, {scope.counter});
    enter_if(print_arithmetic(code_, Op::Lt, Scalar::Bool, type, {round, bounds[1]}), scope.merge);
    return round;
  }

  void end_scope() {
    const Scope scope = scopes_.back();
    scopes_.pop_back();
    if (scope.header == 0) return continue_at(scope.merge);
    continue_at(scope.next);
    if (scope.counter != 0) {
      const Scalar type = function_[scope.opener].type.scalar;
      const Id round = code_.compute(spv::OpLoad, type, {scope.counter});
      const Id following = code_.compute(spv::OpIAdd, type, {round, module_.constant(type, 1)});
      code_.add(spv::OpStore, {scope.counter, following});
    }
    terminate(spv::OpBranch, {scope.header});
    begin_block(scope.merge);
  }

  const Scope& innermost_loop() const {
    return *std::find_if(scopes_.rbegin(), scopes_.rend(),
                         [](const Scope& scope) { return scope.header != 0; });
  }

  Id print_control(ValueId id, const Words& x) {
    const Inst& inst = function_[id];
    switch (inst.op) {
      case Op::If: begin_if(id, x[0]); break;
      case Op::Else:
        terminate(spv::OpBranch, {scopes_.back().merge});
        begin_block(scopes_.back().next);
        break;
      case Op::End: end_scope(); break;
      case Op::Break: terminate(spv::OpBranch, {innermost_loop().merge}); break;
      case Op::Continue: terminate(spv::OpBranch, {innermost_loop().next}); break;
      case Op::Return: terminate(spv::OpReturn); break;
      case Op::Yield:
        result_type_ = module_.type(function_[function_.operands(inst)[0]].type.scalar);
        terminate(spv::OpReturnValue, {x[0]});
        break;
      default: return begin_loop(id, x);
    }
    return 0;
  }

  Context& context_;
  Module& module_;
  const Function& function_;
  Code code_;
  MemoryPrinter memory_;
  Table<ValueId, ValueId> partners_;
  Id result_type_;
  Words parameters_;
  Table<ValueId, Id> values_;
  std::vector<Words> vectors_;
  std::vector<Scope> scopes_;
  bool is_terminated_ = false;
};

}  // namespace

void print_function(Context& context, const Function& function, Id id,
                    spv::FunctionControlMask control) {
  FunctionPrinter(context, function).print(id, control);
}

}  // namespace vyre::spirv
