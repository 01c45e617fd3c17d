#include "emit/llvm/writer.h"

#include <numeric>
#include <utility>
#include <vector>

namespace vyre::llvm {
namespace {

Value splat_constant(const Value& scalar, std::uint32_t lanes) {
  if (lanes == 1) return scalar;
  return {scalar.type.times(lanes), fmt::format("splat ({})", scalar.typed())};
}

}  // namespace

ValueType ValueType::of(Scalar scalar, std::uint32_t lanes) {
  const bool native_float = is_float(scalar) && !is_narrow(scalar);
  return {native_float ? Kind::Float : Kind::Integer, bits_of(scalar), lanes};
}

std::string ValueType::text() const {
  if (lanes > 1) return fmt::format("<{} x {}>", lanes, element().text());
  switch (kind) {
    case Kind::Integer: return bits == 0 ? "void" : fmt::format("i{}", bits);
    case Kind::Float: return bits == 16 ? "half" : bits == 32 ? "float" : "double";
    case Kind::Pointer: break;
  }
  return "ptr";
}

std::string ValueType::mangled() const {
  if (lanes > 1) return fmt::format("v{}{}", lanes, element().mangled());
  if (kind == Kind::Pointer) return "p0";
  return fmt::format("{}{}", kind == Kind::Float ? 'f' : 'i', bits);
}

Value constant(ValueType type, std::int64_t integer) {
  return splat_constant({type.element(), std::to_string(integer)}, type.lanes);
}

Value constant(Literal value) {
  const ValueType type = ValueType::of(value.type);
  if (type.kind == ValueType::Kind::Integer) return {type, std::to_string(value.bits)};
  return {type, fmt::format("bitcast (i{} {:d} to {})", type.bits, value.bits, type.text())};
}

Value constant(std::span<const std::uint32_t> lanes) {
  std::string text;
  for (const std::uint32_t lane : lanes) {
    text += text.empty() ? "<i32 " : ", i32 ";
    text += std::to_string(lane);
  }
  return {kI32.times(static_cast<std::uint32_t>(lanes.size())), text + '>'};
}

Value Writer::instruction(ValueType type, std::string_view text) {
  if (!block_is_open_) start(label("unreachable"));
  Value result{type, {}};
  body_ += "  ";
  if (type != kVoid) {
    result.name = fmt::format("%v{}", next_name_++);
    body_ += result.name;
    body_ += " = ";
  }
  body_ += text;
  body_ += '\n';
  return result;
}

Value Writer::binary(std::string_view op, const Value& a, const Value& b) {
  return emit(a.type, "{} {}, {}", op, a.typed(), b.name);
}

Value Writer::binary(std::string_view op, const Value& a, std::int64_t b) {
  return binary(op, a, constant(a.type, b));
}

Value Writer::compare(std::string_view predicate, const Value& a, const Value& b) {
  return emit(kI1.times(a.type.lanes), "{}cmp {} {}, {}",
              a.type.kind == ValueType::Kind::Float ? 'f' : 'i', predicate, a.typed(), b.name);
}

Value Writer::compare(std::string_view predicate, const Value& a, std::int64_t b) {
  return compare(predicate, a, constant(a.type, b));
}

Value Writer::select(const Value& condition, const Value& a, const Value& b) {
  return emit(a.type, "select {}, {}, {}", condition.typed(), a.typed(), b.typed());
}

Value Writer::convert(std::string_view op, const Value& a, ValueType element) {
  const ValueType type = element.times(a.type.lanes);
  return type == a.type ? a : emit(type, "{} {} to {}", op, a.typed(), type.text());
}

Value Writer::bitcast(const Value& a, ValueType type) {
  Value result = emit(type, "bitcast {} to {}", a.typed(), type.text());
  bitcast_sources_.emplace(result.name, a);
  return result;
}

const Value* Writer::bitcast_source(const Value& result) const {
  const auto found = bitcast_sources_.find(result.name);
  return found == bitcast_sources_.end() ? nullptr : &found->second;
}

Value Writer::freeze(const Value& a) { return emit(a.type, "freeze {}", a.typed()); }

Value Writer::call(std::string_view function, ValueType result,
                   std::initializer_list<Value> arguments) {
  std::string types;
  std::string values;
  for (const Value& argument : arguments) {
    const char* separator = types.empty() ? "" : ", ";
    types += separator + argument.type.text();
    values += separator + argument.typed();
  }
  declarations_.insert(fmt::format("declare {} @{}({})\n", result.text(), function, types));
  return emit(result, "call {} @{}({})", result.text(), function, values);
}

Value Writer::intrinsic(std::string_view name, std::initializer_list<Value> arguments) {
  const ValueType type = arguments.begin()->type;
  return call(fmt::format("llvm.{}.{}", name, type.mangled()), type, arguments);
}

Value Writer::splat(const Value& scalar, std::uint32_t lanes) {
  if (scalar.is_constant() || lanes == 1) return splat_constant(scalar, lanes);
  const ValueType type = scalar.type.times(lanes);
  const Value first = emit(type, "insertelement {} poison, {}, i32 0", type.text(), scalar.typed());
  return emit(type, "shufflevector {}, {} poison, {} zeroinitializer", first.typed(), type.text(),
              kI32.times(lanes).text());
}

Value Writer::extract(const Value& vector, const Value& lane) {
  return emit(vector.type.element(), "extractelement {}, {}", vector.typed(), lane.typed());
}

Value Writer::shuffle(const Value& a, const Value& b, std::span<const std::uint32_t> sources) {
  const Value lanes = constant(sources);
  return emit(a.type.times(lanes.type.lanes), "shufflevector {}, {}, {}", a.typed(), b.typed(),
              lanes.typed());
}

Value Writer::permute(const Value& a, std::uint32_t lanes,
                      const std::function<std::uint32_t(std::uint32_t)>& source) {
  std::vector<std::uint32_t> sources(lanes);
  bool changes = lanes != a.type.lanes;
  for (std::uint32_t lane = 0; lane < lanes; ++lane) {
    sources[lane] = source(lane);
    changes = changes || sources[lane] != lane;
  }
  return changes ? shuffle(a, {a.type, "poison"}, sources) : a;
}

Value Writer::concatenate(std::span<const Value> vectors) {
  if (vectors.size() == 1) return vectors[0];
  const Value low = concatenate(vectors.first(vectors.size() / 2));
  const Value high = concatenate(vectors.last(vectors.size() / 2));
  std::vector<std::uint32_t> sources(std::size_t{2} * low.type.lanes);
  std::iota(sources.begin(), sources.end(), 0U);
  return shuffle(low, high, sources);
}

Value Writer::offset(const Value& address, ValueType element, const Value& index) {
  return emit(kPointer.times(index.type.lanes), "getelementptr {}, {}, {}", element.text(),
              address.typed(), index.typed());
}

Value Writer::load(ValueType type, const Value& address, std::string_view metadata) {
  return emit(type, "load {}, {}, align {}{}", type.text(), address.typed(), type.element().bytes(),
              metadata);
}

void Writer::store(const Value& value, const Value& address) {
  emit(kVoid, "store {}, {}, align {}", value.typed(), address.typed(),
       value.type.element().bytes());
}

Cell Writer::stack_cell(ValueType type) {
  const Value address{kPointer, fmt::format("%cell{}", next_name_++)};
  stack_cells_ += fmt::format("  {} = alloca {}, align {}\n", address.name, type.text(),
                              type.lanes > 1 ? 64 : 8);
  return {address, type};
}

Label Writer::label(std::string_view hint) { return {fmt::format("{}{}", hint, next_name_++)}; }

void Writer::start(const Label& label) {
  if (block_is_open_) jump(label);
  body_ += label.name + ":\n";
  block_is_open_ = true;
}

void Writer::terminate(std::string_view text) {
  instruction(kVoid, text);
  block_is_open_ = false;
}

void Writer::jump(const Label& label) {
  if (block_is_open_) terminate("br label %" + label.name);
}

void Writer::branch(const Value& condition, const Label& yes, const Label& no) {
  terminate(fmt::format("br {}, label %{}, label %{}", condition.typed(), yes.name, no.name));
}

void Writer::jump_if(const Value& condition, const Label& label) {
  const Label next = this->label("on");
  branch(condition, label, next);
  start(next);
}

void Writer::when(const Value& condition, const Block& then, const Block& otherwise) {
  if (condition == constant(kI1, 1)) {
    then();
    return;
  }
  const Label yes = label("yes");
  const Label no = label("no");
  const Label join = label("join");
  branch(condition, yes, no);
  start(yes);
  then();
  jump(join);
  start(no);
  if (otherwise) otherwise();
  start(join);
}

std::string Writer::divert(const Block& block) {
  std::string kept = std::exchange(body_, {});
  const bool was_open = std::exchange(block_is_open_, false);
  block();
  block_is_open_ = was_open;
  return std::exchange(body_, std::move(kept));
}

}  // namespace vyre::llvm
