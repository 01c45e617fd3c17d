#include "ir/builder.h"

#include <algorithm>
#include <limits>

#include "ir/rewriter.h"
#include "support/error.h"

namespace vyre {
namespace {

constexpr std::size_t kMaxOperands = std::numeric_limits<std::uint8_t>::max();
constexpr std::size_t kMaxMemories = std::numeric_limits<std::uint16_t>::max();

template <typename T>
std::uint64_t intern(std::vector<T>& items, const T& item) {
  const auto position = std::find(items.begin(), items.end(), item) - items.begin();
  if (std::cmp_equal(position, items.size())) items.push_back(item);
  return static_cast<std::uint64_t>(position);
}

// Moves the buffers to the front, and gives each memory's new number.
Table<MemoryId, MemoryId> move_memories(Function& from, Function& to) {
  Table<MemoryId, MemoryId> renumbered(from.memories.size());
  for (const bool buffers : {true, false}) {
    for (const MemoryId id : from.memories.ids()) {
      if ((from.memories[id].space == Space::Buffer) != buffers) continue;
      renumbered[id] = to.memories.add(std::move(from.memories[id]));
    }
  }
  return renumbered;
}

Val convert(Op op, Scalar type, Val a) {
  return a.scalar() == type ? a : a.builder().emit(op, {a}, type);
}

}  // namespace

const Inst& Val::inst() const { return builder_->function()[id_]; }

Val Val::operand(std::size_t position) const {
  return {*builder_, builder_->function().operands(inst())[position]};
}

std::optional<Literal> Val::literal() const { return builder_->function().literal(id_); }

Val Variable::get() const { return apply(Op::Get, {declaration_}); }
void Variable::set(Val value) const { apply(Op::Set, {declaration_, value}); }

Array Array::with(bool Access::* flag) const {
  Array copy = *this;
  copy.access_.*flag = true;
  return copy;
}

Array Array::flat() const { return with(&Access::flat); }
Array Array::in_bounds() const { return with(&Access::in_bounds); }
Array Array::aligned() const { return with(&Access::aligned); }
Array Array::streaming() const { return with(&Access::streaming); }

Val Array::load(const std::vector<Val>& indices, std::uint32_t width) const {
  const Type type(builder_->memory(id()).type.element, width);
  return builder_->emit(Op::Load, indices, type, access_.immediate());
}

void Array::store(std::vector<Val> indices, Val value) const {
  indices.push_back(value);
  builder_->emit(Op::Store, indices, {}, access_.immediate());
}

Val Array::atomic(Op op, std::vector<Val> indices, Val value) const {
  indices.push_back(value);
  return builder_->emit(op, indices, {}, access_.immediate());
}

Builder::Builder(const Function& model) {
  function_.memories = model.memories;
  function_.dims = model.dims;
  function_.texts = model.texts;
  function_.body.reserve(model.body.size());
  function_.operand_pool.reserve(model.operand_pool.size());
}

Array Builder::declare(Memory memory) {
  if (function_.memories.size() == kMaxMemories) {
    throw bad_input("a kernel has more than {} buffers and arrays", kMaxMemories);
  }
  return array(function_.memories.add(std::move(memory)));
}

Array Builder::buffer(std::string name, TensorType type) {
  return declare({std::move(name), Space::Buffer, std::move(type)});
}

std::size_t Builder::LeafHash::operator()(const LeafKey& key) const {
  return key.immediate * 0x9e3779b97f4a7c15U + static_cast<std::size_t>(key.op) * 16 +
         static_cast<std::size_t>(key.type);
}

Val Builder::leaf(Op op, Scalar type, std::uint64_t immediate) {
  const auto [entry, is_new] = leaves_.try_emplace({op, type, immediate});
  if (is_new) entry->second = function_.body.add({.op = op, .type = type, .immediate = immediate});
  return {*this, entry->second};
}

Val Builder::constant(Literal value) {
  return leaf(Op::Const, value.type, value.is_nan() ? Literal::nan(value.type).bits : value.bits);
}

Val Builder::constant(Scalar type, Val number) {
  if (number.is_placed()) return number;
  const Literal& value = number.number_;
  return constant(is_float(value.type) ? Literal::from_double(type, value.as_double())
                                       : Literal::from_integer(type, value.as_signed()));
}

Val Builder::dim(const Dim& dim) {
  // A constant out of range stays a parameter word, which fails the run only if it is launched.
  const std::int64_t value = dim.constant().value_or(-1);
  if (std::in_range<std::uint32_t>(value)) return u32(static_cast<std::uint32_t>(value));
  return leaf(Op::Dim, Scalar::U32, intern(function_.dims, dim));
}

Val Builder::builtin(Builtin id) {
  return leaf(Op::Builtin, Scalar::U32, static_cast<std::uint64_t>(id));
}

Val Builder::index(std::uint32_t axis) { return leaf(Op::Index, Scalar::U32, axis); }

Val Builder::param(std::uint32_t position, Scalar type) { return leaf(Op::Param, type, position); }

std::uint64_t Builder::text(std::string_view text) {
  return intern(function_.texts, std::string(text));
}

Scalar Builder::operand_type(Op op, Vals operands, std::size_t position,
                             std::uint64_t immediate) const {
  if (accesses_memory(op)) {
    if (position + value_operand_count(op) < operands.size()) return Scalar::U32;
    return function_.memories[std::bit_cast<Access>(immediate).memory].type.element;
  }
  const Form form = info(op).form;
  if (form == Form::Shuffle) return Scalar::U32;
  for (const Val& other : operands.subspan(form == Form::Select ? 1 : 0)) {
    if (other.is_placed()) return other.scalar();
  }
  return is_float(operands[position].number_.type) ? Scalar::F32 : Scalar::U32;
}

Val Builder::emit(Op op, Vals operands, Type declared, std::uint64_t immediate) {
  if (op == Op::Const) return constant({declared.scalar, immediate});
  if (op == Op::Dim) return dim(Dim(function_.dims[immediate]));
  if (is_leaf(op)) return leaf(op, result_type(op, {}, declared).scalar, immediate);
  if (operands.size() > kMaxOperands) {
    throw bad_input("'{}' has more than {} operands", info(op).spelling, kMaxOperands);
  }
  if (accesses_memory(op)) {
    auto access = std::bit_cast<Access>(immediate);
    if (memory(access.memory).type.shape.size() == 1) access.flat = false;
    immediate = access.immediate();
  }

  const auto first_operand = static_cast<std::uint32_t>(function_.operand_pool.size());
  operand_types_.clear();
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Val value = operands[k].is_placed()
                          ? operands[k]
                          : constant(operand_type(op, operands, k, immediate), operands[k]);
    function_.operand_pool.push_back(value.id());
    operand_types_.push_back(function_[value.id()].type);
  }
  const Type type = result_type(op, operand_types_, declared);
  // Filled in place: copying an Inst whose small fields were just written stalls the processor.
  const ValueId id = function_.body.add({});
  Inst& inst = function_.body[id];
  inst.op = op;
  inst.type = type;
  inst.operand_count = static_cast<std::uint8_t>(operands.size());
  inst.first_operand = first_operand;
  inst.immediate = immediate;
  inst.origin = origin;
  return {*this, id};
}

void Builder::when(Val condition, const Block& then, const Block& otherwise) {
  emit(Op::If, {condition});
  then();
  if (otherwise) {
    emit(Op::Else);
    otherwise();
  }
  emit(Op::End);
}

Val Builder::guarded(Val condition, const std::function<Val()>& compute, Val otherwise) {
  std::vector<Variable> elements;
  for (const Val& element : unpack(otherwise)) elements.push_back(variable(element));
  when(condition, [&] {
    const std::vector<Val> computed = unpack(compute());
    for (std::size_t k = 0; k < elements.size(); ++k) elements[k].set(computed[k]);
  });
  std::vector<Val> results;
  results.reserve(elements.size());
  for (const Variable& element : elements) results.push_back(element.get());
  return pack(results);
}

void Builder::for_range(Val begin, Val end, const std::function<void(Val)>& body) {
  body(emit(Op::For, {begin, end}));
  emit(Op::End);
}

void Builder::loop(const Block& body) {
  emit(Op::Loop);
  body();
  emit(Op::End);
}

void Builder::leave_if(Val condition, Op jump) {
  when(condition, [&] { emit(jump); });
}

std::vector<Val> Builder::call(const Function& routine, Vals arguments) {
  Rewriter copy(routine, *this);
  for (const MemoryId id : routine.memories.ids()) {
    Memory array = routine.memories[id];
    array.name += fmt::format("_{}", function_.memories.size());
    const Val count = dim(element_count(array.type.shape));
    const Array local = declare(std::move(array));
    // The call may be in a loop, and each one starts from zero.
    for_range(0, count, [&](Val i) { local.flat().store({i}, 0); });
    copy.rebind(id, local.id());
  }
  for (const ValueId id : routine.body.ids()) {
    const Inst& inst = routine[id];
    const Vals operands = copy.operands(inst);
    if (inst.op == Op::Yield) return {operands.begin(), operands.end()};
    copy.replace(id, inst.op == Op::Param ? constant(inst.type.scalar, arguments[inst.immediate])
                                          : copy.emit_like(inst, operands));
  }
  return {};
}

Function Builder::finish() {
  Function done;
  const Table<MemoryId, MemoryId> memories = move_memories(function_, done);
  done.body.reserve(function_.body.size());
  done.operand_pool.reserve(function_.operand_pool.size());

  constexpr auto kUnplaced = static_cast<ValueId>(~0U);
  Table<ValueId, ValueId> placed(function_.body.size(), kUnplaced);
  for (const Inst& inst : function_.body) {
    for (const ValueId operand : function_.operands(inst)) {
      if (placed[operand] != kUnplaced || !is_leaf(function_[operand].op)) continue;
      Inst leaf = function_[operand];
      if (leaf.op == Op::Dim) leaf.immediate = intern(done.dims, function_.dims[leaf.immediate]);
      placed[operand] = done.body.add(leaf);
    }
  }
  std::vector<std::optional<std::size_t>> texts(function_.texts.size());
  for (const ValueId id : function_.body.ids()) {
    if (is_leaf(function_[id].op)) continue;
    placed[id] = done.body.add(function_[id]);
    Inst& inst = done.body[placed[id]];
    const auto first = static_cast<std::uint32_t>(done.operand_pool.size());
    for (const ValueId operand : function_.operands(inst)) {
      done.operand_pool.push_back(placed[operand]);
    }
    inst.first_operand = first;
    if (accesses_memory(inst.op)) {
      Access access = inst.access();
      access.memory = memories[access.memory];
      inst.immediate = access.immediate();
    } else if (inst.op == Op::Assert || inst.op == Op::Print) {
      std::optional<std::size_t>& number = texts[inst.immediate];
      if (!number) {
        number = done.texts.size();
        done.texts.push_back(std::move(function_.texts[inst.immediate]));
      }
      inst.immediate = *number;
    } else if (inst.op == Op::Else || inst.op == Op::End) {
      inst.origin = {};  // They are only brackets, and have no statement of their own in source.
    }
  }
  return done;
}

Val apply(Op op, std::initializer_list<Val> operands) {
  for (const Val& operand : operands) {
    if (operand.is_placed()) return operand.builder().emit(op, operands);
  }
  internal_error("an expression has only C++ numbers for operands");
}

Val cast(Scalar type, Val a) { return convert(Op::Cast, type, a); }
Val bitcast(Scalar type, Val a) { return convert(Op::Bitcast, type, a); }
Val raw_bitcast(Scalar type, Val a) { return convert(Op::RawBitcast, type, a); }

Val pack(Vals elements) {
  return elements.size() == 1 ? elements[0] : elements[0].builder().emit(Op::Pack, elements);
}

std::vector<Val> unpack(Val vector) {
  const std::uint32_t width = vector.type().width;
  if (width == 1) return {vector};
  std::vector<Val> elements;
  elements.reserve(width);
  for (std::uint32_t k = 0; k < width; ++k) {
    elements.push_back(vector.op() == Op::Pack
                           ? vector.operand(k)
                           : vector.builder().emit(Op::Extract, {vector}, {}, k));
  }
  return elements;
}

Val subgroup_fold(Op combiner, Val a, std::uint32_t lanes) {
  for (std::uint32_t half = lanes / 2; half > 0; half /= 2) {
    a = apply(combiner, {a, shuffle_xor(a, half)});
  }
  return a;
}

}  // namespace vyre
