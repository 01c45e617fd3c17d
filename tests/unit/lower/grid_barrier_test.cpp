// Random kernels with grid barriers must compute, once split, what the interpreter computes whole.
#include "lower/grid_barrier.h"

#include <doctest/doctest.h>

#include <random>

#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "ir/verifier.h"
#include "ops/library.h"

namespace vyre {
namespace {

// Writes race-free kernels: memory that other lanes read is written only between two barriers.
class Generator {
 public:
  Generator(unsigned seed, bool nested) : random_(seed), nested_(nested) {}

  std::string program() {
    return fmt::format(R"(
      out y: u32[192]
      temp mail: u32[192]
      kernel k workgroup(64) {{
        shared tile: u32[70]
        local own: u32[3]
        let i = global_id.x
        var everyone: u32 = 1
        var team = group_id.x
        var wave = subgroup_id
        var me = i
        {}
        y[i] = y[i] * 3 + me + team + wave + everyone + own[0] + own[2] + tile[69 - local_id.x]
      }}
      repeat 2 {{ launch k grid(3) }})",
                       block(0, false));
  }

 private:
  unsigned pick(unsigned count) { return static_cast<unsigned>(random_() % count); }

  std::string block(int depth, bool in_loop) {
    std::string text;
    std::string epilogue;
    for (unsigned count = 2 + pick(depth == 0 ? 10 : 4); count > 0; --count) {
      text += statement(depth, in_loop) + "\n";
      if (pick(3) != 0) continue;
      text += fmt::format("let v{0} = f32x2(f32(me % 9), f32(team))\n", ++names_);
      epilogue += fmt::format("me += u32(v{0}.x + v{0}.y)\n", names_);
    }
    return text + epilogue;
  }

  std::string statement(int depth, bool in_loop) {
    switch (pick(nested_ && depth < 3 ? 13 : 8)) {
      case 0:
      case 1: return "mail[i] = me; grid_barrier(); me += mail[(i + 77) % 192]; grid_barrier()";
      case 2: return "barrier(); tile[local_id.x + 6] = me; barrier()";
      case 3: return "me = me * 5 + tile[(local_id.x + 9) % 70] + own[me % 3]";
      case 4: return "own[me % 3] += team; y[i] += me";
      case 5: return "everyone = everyone * 7 + 3; team += everyone";
      case 6: return "for r in 0..team % 3 { barrier(); wave += subgroup_shuffle(me, 3) }";
      case 7: return "if wave % 2 == 0 { me += subgroup_shuffle_xor(me, 1) }";
      case 8:
        return fmt::format("if everyone % 3 == 0 {{ {} }}", in_loop ? jump() : "everyone += 1");
      case 9: {
        const std::string then = block(depth + 1, in_loop);
        return fmt::format("if everyone % 4 < 2 {{\n{}}} else {{\n{}}}", then,
                           block(depth + 1, in_loop));
      }
      case 10:
      case 11:
        return fmt::format("for k in everyone % 2..everyone % 3 + 1 {{\n{}everyone += k\n}}",
                           block(depth + 1, true));
      default: {
        const unsigned name = ++names_;
        return fmt::format("var c{0}: u32 = 0\nwhile c{0} < 2 {{\nc{0} += 1\n{1}}}", name,
                           block(depth + 1, true));
      }
    }
  }

  const char* jump() { return std::array{"break", "continue", "continue", "return"}[pick(4)]; }

  std::mt19937 random_;
  bool nested_;
  unsigned names_ = 0;
};

Bytes result_of(const Program& program, bool reverse) {
  InterpreterOptions options;
  options.reverse = reverse;
  return interpret(program, standard_ops(), {}, {}, options).run.outputs[0].tensor.data;
}

TEST_CASE("a split kernel computes what the whole one does") {
  for (unsigned seed = 0; seed < 120; ++seed) {
    const bool nested = seed % 4 != 0;
    const std::string source = Generator(seed, nested).program();
    CAPTURE(source);
    Program program = build_program({"random.vyre", source}, standard_ops()).program;
    const Bytes expected = result_of(program, false);

    split_at_grid_barriers(program);
    // The full check: barriers and shuffles must still be provably uniform.
    CHECK_NOTHROW(verify(program, standard_ops()));
    for (const Kernel& kernel : program.kernels) CHECK(!kernel.function.contains(Op::GridBarrier));
    CHECK(result_of(program, false) == expected);
    CHECK(result_of(program, true) == expected);
    if (nested) continue;
    for (const Step& step : std::get<Repeat>(program.steps[0].action).body) {
      CHECK(std::holds_alternative<Launch>(step.action));
    }
  }
}

}  // namespace
}  // namespace vyre
