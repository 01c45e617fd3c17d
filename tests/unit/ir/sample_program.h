// A small Program that has one of everything, for tests to damage.
#pragma once

#include <string>

#include "ir/builder.h"
#include "ir/op_registry.h"

namespace vyre::testing {

// The message of the Error that `action` throws, or "" if it throws none.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.message;
  }
  return "";
}

inline OpRegistry sample_ops() {
  OpRegistry ops;
  ops.add({.name = "first",
           .operands = {"a", "b", "c"},
           .attributes = {{"flag", false},
                          {"axis", std::int64_t{0}},
                          {"eps", 0.0},
                          {"to", Scalar::F32},
                          {"shape", Shape{}}},
           .infer = [](std::span<const TensorType> types, auto) { return types[0]; }});
  return ops;
}

struct Sample {
  static constexpr BufferId kX{0}, kY{1}, kT{2}, kTable{3}, kHits{4}, kCount{5}, kGrid{6};

  Dim n = Dim::symbol("n");
  TensorType row = {Scalar::F32, {n}};
  Program program;

  Sample() {
    const Dim found = Dim::symbol("found");
    program.dimensions = {{"n"}, {"found", kCount}};
    const Origin origin = {program.regions.add({"outer"}), program.files.add("lib.vyre"), 3, 7};
    program.buffers = {
        {.name = "x", .role = Role::In, .type = row, .tensor_name = "h.x"},
        {.name = "y", .role = Role::Out, .type = row, .range = RowRange{0, min(n, Dim(4))}},
        {.name = "t", .type = row, .origin = origin},
        {"table", Role::Const, {Scalar::U16, {4}}, Bytes::zeros(8)},
        {"hits", Role::Out, {Scalar::U32, {found}}},
        {"count", Role::Temp, {Scalar::U32}},
        {"grid", Role::In, {Scalar::U32, {3}}}};
    program.kernels.add({"scan", {64, 1, 1}, scan(origin), origin});
    program.kernels.add({"idle", {1, 1, 1}, {}});

    const Call call = {"first",
                       {kX, Literal{Scalar::I8, 0xff}, n * n % 7},
                       {{"flag", true},
                        {"axis", std::int64_t{-1}},
                        {"eps", -0.0},
                        {"to", Scalar::BF16},
                        {"shape", Shape{n / 2, 3}}},
                       kT};
    const Launch indirect = {
        .kernel = KernelId{1}, .kind = Launch::Kind::Indirect, .grid_buffer = kGrid};
    program.steps = {{call, origin},
                     {Launch{KernelId{0}, {kX, kHits, kCount}, Launch::Kind::Over, {n, 1, 1}}},
                     {Group{{n}, 0, normalise(), {kX, kY}}},
                     {Repeat{5, {kY}, {{Swap{kY, kT}}}}},
                     {Branch{n, found, {{indirect}}, {}}}};
  }

  Function scan(const Origin& origin) const {
    Builder b;
    b.origin = origin;
    const Array x = b.buffer("x", row);
    const Array hits = b.buffer("hits", program.buffers[kHits].type);
    const Array count = b.buffer("count", {Scalar::U32});
    const Array tile = b.declare({"tile", Space::Shared, {Scalar::F32, {8, 8}}});
    const Val i = b.builtin(Builtin::GlobalIdX);
    const Variable total = b.variable(unpack(x.load({i}, 2))[1]);
    b.for_range(0, b.dim(n), [&](Val k) {
      b.leave_if(k > 9, Op::Break);
      tile.flat().store({b.builtin(Builtin::LocalIndex)}, total.get());
      b.barrier();
      total.set(shuffle_xor(tile.load({0, k}), 1));
    });
    b.when(
        total.get() > 0.5, [&] { hits.store({count.atomic(Op::AtomicAdd, {}, 1)}, i); },
        [&] { b.emit(Op::Print, {i}, {}, b.text("lane {}")); });
    return b.finish();
  }

  Function normalise() const {
    Builder b;
    const Array x = b.buffer("x", row);
    const Array y = b.buffer("y", row);
    const Val element = x[b.index(0)];
    y.store({b.index(0)}, element / apply(Op::AxisSum, {element}));
    return b.finish();
  }

  template <typename Action>
  Action& step(std::size_t position) {
    return std::get<Action>(program.steps[position].action);
  }
  Function& kernel() { return program.kernels[KernelId{0}].function; }
  Inst& inst(Op op) {
    for (Inst& each : kernel().body) {
      if (each.op == op) return each;
    }
    internal_error("the sample has no such instruction");
  }
  ValueId& operand(Op op, std::uint32_t position) {
    return kernel().operand_pool[inst(op).first_operand + position];
  }
};

}  // namespace vyre::testing
