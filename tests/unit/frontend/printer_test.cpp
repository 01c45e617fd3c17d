// Programs that no plain source would give, but that a file can hold.
#include <random>

#include "frontend/source_helpers.h"
#include "ir/graph_builder.h"
#include "ir/verifier.h"

namespace vyre {
namespace {

std::string every_byte() {
  std::string text;
  for (int byte = 0; byte < 256; ++byte) text += static_cast<char>(byte);
  return text;
}

void check_valid_round_trip(const Program& program) {
  verify(program, standard_ops());
  check_round_trip(program);
}

TEST_CASE("any name and any text survive") {
  for (const std::string name : {"in", "if", "f32", "u8x4", "lane_id", "_", "min", "dim", "region",
                                 "source", "type", "until", "reduce", "over", "v0", "i", "nan"}) {
    for (int bearer = 0; bearer < 3; ++bearer) {
      const Dim n = Dim::symbol(bearer == 0 ? name : "n");
      const TensorType type = {Scalar::U32, {min(n, 9) * 2 + n / 3}};
      Program program = {.dimensions = {{*n.symbol_name()}}, .files = {every_byte()}};
      const Origin origin = {program.regions.add({every_byte()}), program.files.add("a\"b"), 7, 0};
      const BufferId y = program.buffers.add({bearer == 1 ? name : "y", Role::Out, type, {}, name});

      Builder b;
      b.origin = origin;
      const Array first = b.buffer(name, type);
      const Array second = b.declare({name, Space::Shared, {Scalar::U32}});
      first.store({b.dim(n)}, second.load({}) + b.dim(n - 1));
      b.emit(Op::Assert, {b.boolean(true)}, {}, b.text(every_byte()));
      const KernelId kernel =
          program.kernels.add({bearer == 2 ? name : "k", {2, 1, 3}, b.finish()});

      GroupBuilder group(program, type.shape, 0);
      group.array_of(y).store({group.u32(0)}, group.emit(Op::AxisSum, {group.index(0)}));
      const Steps inner = {{Launch{kernel, {y}, Launch::Kind::Over, {n, 1, 1}}},
                           {Call{"add", {y, n}, {}, y}, origin},
                           {group.finish_group()}};
      program.steps = {{Repeat{n, {y}, inner}, origin}, {Branch{1, 2, {}, inner}}};
      check_valid_round_trip(program);
    }
  }
}

TEST_CASE("no generated name is a type") {
  Builder b;
  for (int loop = 0; loop < 70; ++loop) b.for_range(b.u32(0), 1, [](Val) {});
  Program program;
  program.kernels.add({"k", {1, 1, 1}, b.finish()});
  check_valid_round_trip(program);
}

TEST_CASE("constants keep their bits") {
  std::mt19937_64 random(2);
  Program program;
  for (const Scalar type : kScalars) {
    for (const std::size_t count : {0, 1, 3, 40}) {
      const Bytes data = Bytes::zeros(count * size_of(type));
      for (std::byte& byte : data.span())
        byte = static_cast<std::byte>(random() | (count == 3 ? 0xff : 0));
      program.buffers.add({fmt::format("c{}", program.buffers.size()),
                           Role::Const,
                           {type, count == 1 ? Shape() : Shape{count, 1}},
                           data});
    }
    const BufferId y = program.buffers.add({fmt::format("y{}", name_of(type)), Role::Out, {type}});
    for (const Literal value : {Literal::lowest(type), Literal::highest(type),
                                Literal{type, sign_bit_of(type)}, Literal{type, 1}}) {
      program.steps.push_back({Call{"select", {Literal{Scalar::Bool, 1}, value, value}, {}, y}});
      program.steps.push_back({Call{"select", {Literal{Scalar::Bool, 0}, y, value}, {}, y}});
    }
  }
  const BufferId size = program.buffers.add({"size", Role::Out, {Scalar::U32}});
  program.steps.push_back({Call{"add", {Dim(4), Literal{Scalar::U32, 4}}, {}, size}});
  check_valid_round_trip(program);
}

// Emits instructions of every pure form on operands that are often literals, often the latest
// value, and often far back, under origins that jump around a tree of Regions.
class RandomKernel {
 public:
  explicit RandomKernel(std::uint32_t seed) : random_(seed) {
    const std::size_t regions = seed % 8 == 0 ? 200 : 6;
    while (program_.regions.size() < regions) {
      const std::size_t size = program_.regions.size();
      program_.regions.add({fmt::format("r{}", below(3)),
                            RegionId(size - 1 - below(std::min<std::size_t>(size, 3)))});
    }
    block(0);
    program_.kernels.add({"never_launched", {32, 1, 1}, b_.finish(), b_.origin});
  }

  const Program& program() const { return program_; }

 private:
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }

  Val operand(Scalar type) {
    for (std::size_t back = below(2) == 0 ? 0 : below(6); back < values_.size() && below(8) > 0;
         ++back) {
      const Val value = values_[values_.size() - 1 - back];
      if (value.type() == type) return value;
    }
    return b_.constant(Literal::from_integer(type, static_cast<std::int64_t>(below(7)) - 3));
  }

  void pure(Scalar type) {
    const OpInfo& row = kOps[below(static_cast<std::size_t>(Op::RawBitcast))];
    if (is_leaf(row.op) || !admits(row.domain, type)) return;
    std::vector<Val> operands = {operand(row.op == Op::Select ? Scalar::Bool : type)};
    if (row.form == Form::Select || row.form == Form::Ternary) operands.push_back(operand(type));
    const bool converts = row.form == Form::Cast || row.form == Form::Bitcast;
    if (!converts && row.form != Form::Unary) operands.push_back(operand(type));
    values_.push_back(b_.emit(row.op, operands, row.op == Op::Cast ? some_type() : type));
  }

  Scalar some_type() {
    return std::array{Scalar::Bool, Scalar::U32, Scalar::I64, Scalar::F32}[below(4)];
  }

  void memory(Scalar type) {
    const Array array = b_.declare({"t", Space::Local, {type, {2, 4}}});
    const std::vector<Val> parts = {operand(type), operand(type), operand(type)};
    const Val packed = pack(parts);
    array.flat().store({operand(Scalar::U32)}, packed);
    const Val loaded = array.load({operand(Scalar::U32), b_.u32(0)}, 2);
    values_.push_back(b_.emit(Op::Extract, {below(2) == 0 ? loaded : packed}, {}, 1));
  }

  void block(int depth) {
    const std::size_t visible = values_.size();
    const Scalar held = some_type();
    const Variable variable = b_.variable(operand(held));
    for (std::uint32_t left = below(40); left > 0; --left) {
      if (below(8) == 0)
        b_.origin = {RegionId(below(program_.regions.size())), {}, below(3), below(3)};
      const auto inner = [&] { block(depth + 1); };
      switch (below(depth < 3 ? 24 : 22)) {
        case 0: variable.set(operand(held)); break;
        case 1: values_.push_back(variable.get()); break;
        case 2: memory(some_type()); break;
        case 22: b_.when(operand(Scalar::Bool), inner, inner); break;
        case 23:
          b_.for_range(operand(Scalar::I64), b_.constant(Scalar::I64, 3), [&](Val) {
            inner();
            b_.leave_if(operand(Scalar::Bool), Op::Continue);
          });
          break;
        default: pure(some_type());
      }
    }
    values_.resize(visible);
  }

  std::mt19937 random_;
  Program program_;
  Builder b_;
  std::vector<Val> values_;
};

TEST_CASE("random kernels keep their instructions, order and origins") {
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    check_valid_round_trip(RandomKernel(seed).program());
  }
}

TEST_CASE("the deepest scopes and Regions that a Program may have can be printed") {
  Program program;
  Builder b;
  for (std::uint32_t depth = 0; depth < kMaxRegionDepth; ++depth) {
    b.origin.region = program.regions.add({"r", b.origin.region});
    depth < kMaxScopeDepth ? b.emit(Op::Loop) : b.emit(Op::Print, {}, {}, b.text(""));
  }
  for (std::uint32_t depth = 0; depth < kMaxScopeDepth; ++depth) b.emit(Op::End);
  program.kernels.add({"k", {1, 1, 1}, b.finish()});
  check_valid_round_trip(program);
}

}  // namespace
}  // namespace vyre
