#include "ir/verifier.h"

#include <doctest/doctest.h>

#include "ir/sample_program.h"

namespace vyre {
namespace {

using testing::error_of;
using testing::Sample;

void refused(const char* expected, void (*damage)(Sample&)) {
  Sample sample;
  damage(sample);
  const std::string message = error_of([&] { verify(sample.program, testing::sample_ops()); });
  INFO("expected '", std::string(expected), "', got '", message, "'");
  CHECK(message.find(expected) != std::string::npos);
}

void change_access(Inst& inst, void (*change)(Access&)) {
  Access access = inst.access();
  change(access);
  inst.immediate = access.immediate();
}

// Gives the sample's group another body, over the buffers x and y.
void set_group(Sample& s, void (*write)(Builder&, const Array&, const Array&)) {
  Builder b;
  const Array x = b.buffer("x", s.row);
  write(b, x, b.buffer("y", s.row));
  s.step<Group>(2).body = b.finish();
}

TEST_CASE("the sample is valid") {
  CHECK(error_of([] { verify(Sample().program, testing::sample_ops()); }) == "");
}

TEST_CASE("declarations are checked") {
  refused("no root Region", [](Sample& s) { s.program.regions.clear(); });
  refused("before its parent", [](Sample& s) { s.program.regions.back().parent = RegionId{1}; });
  refused("an origin names", [](Sample& s) { s.program.steps[0].origin.file = FileId{9}; });
  refused("not an identifier", [](Sample& s) { s.program.buffers.back().name = "a b"; });
  refused("declared twice", [](Sample& s) { s.program.kernels.back().name = "n"; });
  refused("'n' is not a dimension", [](Sample& s) { s.program.dimensions[0].name = "m"; });
  refused("no known role", [](Sample& s) { s.program.buffers.back().role = Role{9}; });
  refused("type is unknown", [](Sample& s) { s.program.buffers.back().type.element = Scalar{99}; });
  refused("9 axes", [](Sample& s) { s.program.buffers.back().type.shape = Shape(9, 1); });
  refused("2^32 elements", [](Sample& s) { s.program.buffers.back().type.shape = {65536, 65536}; });
  refused("outside 0 to", [](Sample& s) { s.program.buffers.back().type.shape = {-1}; });
  refused("bytes of data", [](Sample& s) { s.program.buffers[Sample::kTable].data = {}; });
  refused("cannot have a range", [](Sample& s) { s.program.buffers.back().range = RowRange{}; });
  refused("1 to 1024 lanes", [](Sample& s) { s.program.kernels.back().workgroup = {32, 33, 1}; });
  refused("1 to 1024 lanes",
          [](Sample& s) { s.program.kernels.back().workgroup = {641, 6700417, 1}; });
  refused("multiple of 32", [](Sample& s) { s.program.kernels[KernelId{0}].workgroup[0] = 48; });
  refused("only a legalised", [](Sample& s) { s.program.status = Sample::kGrid; });
}

TEST_CASE("instructions are checked") {
  refused("instruction is unknown", [](Sample& s) { s.inst(Op::Barrier).op = Op{250}; });
  refused("are missing", [](Sample& s) { s.inst(Op::Set).first_operand = ~0U; });
  refused("not in scope", [](Sample& s) { s.operand(Op::Set, 1) = ValueId{~0U}; });
  refused("not in scope", [](Sample& s) { s.operand(Op::Print, 0) = s.operand(Op::Lt, 1); });
  refused("needs a variable", [](Sample& s) { s.operand(Op::Set, 0) = s.operand(Op::Set, 1); });
  refused("needs a value", [](Sample& s) { s.operand(Op::Set, 1) = s.operand(Op::Set, 0); });
  refused("gives bool, not u8", [](Sample& s) { s.inst(Op::Lt).type = Scalar::U8; });
  refused("out of range", [](Sample& s) { s.inst(Op::Extract).immediate = 2; });
  refused("out of range", [](Sample& s) { s.inst(Op::Builtin).immediate = 256; });
  refused("out of range", [](Sample& s) { s.inst(Op::Barrier).immediate = 1; });
  refused("not a constant of type", [](Sample& s) { s.inst(Op::Const).immediate = 1ULL << 32; });
  refused("leaf is repeated", [](Sample& s) { s.inst(Op::Const).immediate = 9; });
  refused("repeated or never used", [](Sample& s) { s.kernel().dims.push_back(s.n + 1); });
  refused("for 1 value", [](Sample& s) { s.kernel().texts[0] = "{} {}"; });
  refused("compiler's own use", [](Sample& s) { s.inst(Op::Barrier).op = Op::Yield; });
  refused("cannot be used in a kernel", [](Sample& s) { s.inst(Op::Builtin).op = Op::Index; });
}

TEST_CASE("scopes are checked") {
  refused("has no 'end'", [](Sample& s) { s.inst(Op::Barrier).op = Op::Loop; });
  refused("nothing to close", [](Sample& s) { s.inst(Op::Barrier).op = Op::Else; });
  refused("can never run", [](Sample& s) { s.inst(Op::Barrier).op = Op::Continue; });
  refused("not inside a loop", [](Sample& s) { s.inst(Op::Else).op = Op::Break; });
  refused("nest more than 256",
          [](Sample& s) { s.program.kernels.back().function.body.resize(257, {.op = Op::Loop}); });
}

TEST_CASE("memories and accesses are checked") {
  refused("names no buffer", [](Sample& s) { s.inst(Op::Load).immediate = 9; });
  refused("names no buffer", [](Sample& s) { s.inst(Op::Load).immediate |= 2 << 16; });
  refused("takes 2 indices",
          [](Sample& s) { change_access(s.inst(Op::Store), [](Access& a) { a.flat = false; }); });
  refused("only an atomic", [](Sample& s) {
    change_access(s.inst(Op::Load), [](Access& a) { a.ordering = Ordering::Acquire; });
  });
  refused("cannot move u32x2", [](Sample& s) { s.inst(Op::Load).type = Type(Scalar::U32, 2); });
  refused("constant size", [](Sample& s) { s.kernel().memories.back().type.shape[0] = s.n; });
  refused("shared arrays take",
          [](Sample& s) { s.kernel().memories.back().type.shape[0] = 1 << 20; });
  refused("after an array", [](Sample& s) { s.kernel().memories.add({"late"}); });
}

TEST_CASE("groups are checked") {
  refused("needs a reduced axis", [](Sample& s) { s.step<Group>(2).reduced_axis.reset(); });
  refused("not an axis", [](Sample& s) { s.step<Group>(2).reduced_axis = 1; });
  refused("only be used in a kernel", [](Sample& s) {
    set_group(s, [](Builder& b, const Array&, const Array&) { b.barrier(); });
  });
  refused("inside a branch", [](Sample& s) {
    set_group(s, [](Builder& b, const Array& x, const Array&) { b.loop([&] { x[0]; }); });
  });
  refused("at different places", [](Sample& s) {
    set_group(s, [](Builder& b, const Array&, const Array& y) { y.store({b.index(0)}, y[0]); });
  });
  refused("after writing", [](Sample& s) {
    set_group(s, [](Builder&, const Array&, const Array& y) {
      y.store({0}, 1.0);
      y[0];
    });
  });
}

TEST_CASE("steps are checked") {
  refused("no op 'second'", [](Sample& s) { s.step<Call>(0).op = "second"; });
  refused("takes 3 operands", [](Sample& s) { s.step<Call>(0).operands.clear(); });
  refused("not those that it declares",
          [](Sample& s) { s.step<Call>(0).attributes[0].value = 1.0; });
  refused("gives f32[n], but", [](Sample& s) { s.step<Call>(0).result = Sample::kGrid; });
  refused("cannot be written", [](Sample& s) { s.step<Call>(0).result = Sample::kX; });
  refused("no kernel 7", [](Sample& s) { s.step<Launch>(1).kernel = KernelId{7}; });
  refused("no buffer 70", [](Sample& s) { s.step<Launch>(1).buffers[0] = BufferId{70}; });
  refused("binds 2 buffers", [](Sample& s) { s.step<Launch>(1).buffers.pop_back(); });
  refused("is bound to", [](Sample& s) { s.step<Launch>(1).buffers[0] = Sample::kGrid; });
  refused("no known kind", [](Sample& s) { s.step<Launch>(1).kind = Launch::Kind{9}; });
  refused("at most 2147483647", [](Sample& s) { s.step<Launch>(1).size[1] = 1U << 31; });
  refused("bound twice", [](Sample& s) { s.step<Group>(2).buffers[0] = Sample::kY; });
  refused("cannot be written",
          [](Sample& s) { s.step<Group>(2).buffers = {Sample::kY, Sample::kX}; });
  refused("three u32", [](Sample& s) { s.program.buffers[Sample::kGrid].type.shape = {2}; });
  refused("with itself",
          [](Sample& s) { s.program.steps.push_back({Swap{Sample::kY, Sample::kY}}); });
  refused("nest more than 64", [](Sample& s) {
    s.program.steps.clear();
    for (int k = 0; k < 65; ++k) s.program.steps = {{Repeat{1, {}, s.program.steps}}};
  });
}

TEST_CASE("a length has one producer, at the top level, before its uses") {
  refused("more than one", [](Sample& s) { s.program.steps.push_back(s.program.steps[1]); });
  refused("used before", [](Sample& s) { std::swap(s.program.steps[0], s.program.steps[4]); });
  refused("inside a repeat",
          [](Sample& s) { s.program.steps = {{Repeat{1, {}, s.program.steps}}}; });
  refused("cannot depend on it",
          [](Sample& s) { s.step<Launch>(1).size[0] = Dim::symbol("found"); });
  refused("length of the input",
          [](Sample& s) { s.program.buffers[Sample::kHits].role = Role::In; });
}

TEST_CASE("only a lowered Program may have raw_bitcast") {
  Sample sample;
  Builder b;
  raw_bitcast(Scalar::F32, b.u32(1));
  sample.program.kernels.back().function = b.finish();
  CHECK_THROWS_AS(verify(sample.program, testing::sample_ops()), Error);
  CHECK_NOTHROW(verify_lowered(sample.program, testing::sample_ops()));
}

}  // namespace
}  // namespace vyre
