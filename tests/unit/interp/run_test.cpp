// What kernels and groups compute, against plain C++.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "interp/harness.h"

namespace vyre::test {
namespace {

Words random_words(std::size_t count) {
  std::mt19937 random(1);
  Words words(count);
  for (std::uint32_t& word : words) word = static_cast<std::uint32_t>(random());
  return words;
}

// Of many magnitudes, so that every order of addition gives another sum.
std::vector<float> random_floats(std::size_t count) {
  std::vector<float> floats;
  for (const std::uint32_t word : random_words(count)) {
    floats.push_back(
        std::ldexp(static_cast<float>(word >> 8) - 0x1p23F, static_cast<int>(word % 8) - 24));
  }
  return floats;
}

float tree_sum(std::vector<float> values) {
  if (values.empty()) return 0;
  do {
    values.resize((values.size() + 1023) / 1024 * 1024, -0.0F);
    std::vector<float> sums;
    for (std::size_t block = 0; block < values.size(); block += 1024) {
      for (std::size_t half = 512; half > 0; half /= 2) {
        for (std::size_t k = 0; k < half; ++k) values[block + k] += values[block + k + half];
      }
      sums.push_back(values[block]);
    }
    values = sums;
  } while (values.size() > 1);
  return values[0];
}

// Writes one random kernel twice: as source, and as closures that run a single lane.
class RandomKernel {
 public:
  explicit RandomKernel(std::uint32_t seed) : random_(seed), body_(block(0, false)) {}

  std::string source(std::uint32_t lanes) const {
    return fmt::format(
        "in x: u32[n]\nout y: u32[n]\nkernel k workgroup({}) {{\nlocal t: u32[4]\n"
        "var v0 = x[global_id.x]\nvar v1 = global_id.x\nvar v2 = u32(7)\nvar v3 = u32(0)\n{}"
        "y[global_id.x] = v0 + 3 * v1 + 5 * v2 + 7 * v3\n}}\nlaunch k over n\n",
        lanes, text_);
  }

  std::uint32_t run_lane(std::uint32_t id, std::uint32_t x) const {
    Lane lane = {.names = {x, id, 7, 0}};
    lane.names.resize(name_count_);
    if (body_(lane) == Jump::Return) return 0;
    return lane.names[0] + 3 * lane.names[1] + 5 * lane.names[2] + 7 * lane.names[3];
  }

 private:
  enum class Jump : std::uint8_t { None, Break, Continue, Return };
  struct Lane {
    Words names;
    std::array<std::uint32_t, 4> table{};
  };
  using Expression = std::function<std::uint32_t(Lane&)>;
  using Statement = std::function<Jump(Lane&)>;

  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }

  Expression expression(std::uint32_t depth = 2) {
    const std::uint32_t choice = below(depth == 0 ? 3 : 7);
    if (choice == 0) {
      const std::uint32_t constant = below(9);
      text_ += fmt::format("u32({})", constant);
      return [=](Lane&) { return constant; };
    }
    if (choice <= 2) {
      const std::uint32_t name = visible_[below(visible_.size())];
      text_ += fmt::format("v{}", name);
      return [=](Lane& lane) { return lane.names[name]; };
    }
    text_ += choice == 3 ? "t[(" : "(";
    const Expression a = expression(depth - 1);
    if (choice == 3) {
      text_ += ") % 4]";
      return [=](Lane& lane) { return lane.table[a(lane) % 4]; };
    }
    text_ += choice == 4 ? " + " : choice == 5 ? " * " : " ^ ";
    const Expression b = expression(depth - 1);
    text_ += ")";
    return [=](Lane& lane) {
      return choice == 4 ? a(lane) + b(lane) : choice == 5 ? a(lane) * b(lane) : a(lane) ^ b(lane);
    };
  }

  Statement block(std::uint32_t depth, bool in_loop) {
    const std::size_t outer = visible_.size();
    std::vector<Statement> statements(depth == 0 ? 6 : 1 + below(3));
    for (Statement& each : statements) each = statement(depth, in_loop);
    visible_.resize(outer);
    const auto last = static_cast<Jump>(depth > 0 && below(3) == 0 ? below(4) : 0);
    const Jump jump = in_loop || (last == Jump::Return && depth > 1) ? last : Jump::None;
    text_ += std::array{"", "break\n", "continue\n", "return\n"}[static_cast<std::size_t>(jump)];
    return [=](Lane& lane) {
      for (const Statement& each : statements) {
        if (const Jump taken = each(lane); taken != Jump::None) return taken;
      }
      return jump;
    };
  }

  Statement statement(std::uint32_t depth, bool in_loop) {
    const std::uint32_t choice = below(depth >= 3 ? 4 : 7);
    if (choice == 6) return loop(depth);
    if (choice >= 4) {
      text_ += "if ";
      const Expression test = expression();
      text_ += " % 3 == 1 {\n";
      const Statement then = block(depth + 1, in_loop);
      text_ += "} else {\n";
      const Statement otherwise = block(depth + 1, in_loop);
      text_ += "}\n";
      return [=](Lane& lane) { return test(lane) % 3 == 1 ? then(lane) : otherwise(lane); };
    }
    const std::uint32_t target = choice == 0 ? name_count_++ : below(4);
    text_ += choice == 1 ? fmt::format("t[v{} % 4] = ", target)
                         : fmt::format("{}v{} = ", choice == 0 ? "let " : "", target);
    const Expression value = expression();
    text_ += "\n";
    if (choice == 0) visible_.push_back(target);
    return [=](Lane& lane) {
      const std::uint32_t result = value(lane);
      (choice == 1 ? lane.table[lane.names[target] % 4] : lane.names[target]) = result;
      return Jump::None;
    };
  }

  Statement loop(std::uint32_t depth) {
    const std::uint32_t counter = name_count_++;
    text_ += fmt::format("for v{} in (", counter);
    const Expression begin = expression(0);
    text_ += " % 2)..(";
    const Expression end = expression();
    text_ += " % 5) {\n";
    visible_.push_back(counter);
    const Statement body = block(depth + 1, true);
    visible_.pop_back();
    text_ += "}\n";
    return [=](Lane& lane) {
      const std::uint32_t bound = end(lane) % 5;
      for (std::uint32_t k = begin(lane) % 2; k < bound; ++k) {
        lane.names[counter] = k;
        const Jump jump = body(lane);
        if (jump == Jump::Return) return jump;
        if (jump == Jump::Break) break;
      }
      return Jump::None;
    };
  }

  std::mt19937 random_;
  std::string text_;
  Words visible_ = {0, 1, 2, 3};
  std::uint32_t name_count_ = 4;
  Statement body_;
};

TEST_CASE("lanes that diverge compute what each would alone") {
  const Words x = random_words(70);
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    const RandomKernel kernel(seed);
    const std::string source = kernel.source(std::array{1U, 5U, 64U}[seed % 3]);
    CAPTURE(source);
    Words expected(x.size());
    for (std::uint32_t id = 0; id < x.size(); ++id) expected[id] = kernel.run_lane(id, x[id]);
    const InterpreterOptions options = {.reverse = seed % 2 == 1, .check = seed % 5 == 0};
    REQUIRE(output(run(source, {input("x", x)}, options)) == expected);
  }
}

TEST_CASE("workgroups run in sequence, even when they race") {
  const char* source = R"(
    out y: u32[1]
    kernel k workgroup(1) { y[0] = y[0] * 10 + group_id.x + 1 }
    launch k grid(4))";
  CHECK(output(run(source)) == Words{1234});
  CHECK(output(run(source, {}, {.reverse = true})) == Words{4321});
  const char* two_stores = R"(
    out y: u32[3]
    kernel k workgroup(1) {
      y[group_id.x] = 1
      y[group_id.x + 1] = 2
    }
    launch k grid(2))";
  CHECK(output(run(two_stores)) == Words{1, 1, 2});
}

TEST_CASE("tickets go in the order of lanes") {
  const char* source = R"(
    temp next: u32[1]
    out y: u32[2, 2, 2]
    kernel k workgroup(2, 1, 1) { y[global_id.z, global_id.y, global_id.x] = atomic_add(next[0], 1) }
    launch k grid(1, 2, 2))";
  CHECK(output(run(source)) == Words{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(output(run(source, {}, {.reverse = true})) == Words{7, 6, 5, 4, 3, 2, 1, 0});
}

TEST_CASE("a grid barrier keeps each workgroup's values and arrays") {
  const char* source = R"(
    temp ring: u32[6]
    out y: u32[6]
    kernel k workgroup(2) {
      shared s: u32[2]
      let i = global_id.x
      var mine = i
      for round in 0..2 {
        s[local_id.x] += 100
        ring[i] = mine
        grid_barrier()
        mine = ring[(i + 1) % 6]
        grid_barrier()
      }
      y[i] = mine + s[1 - local_id.x]
    }
    launch k grid(3))";
  CHECK(output(run(source, {}, {.check = true})) == Words{202, 203, 204, 205, 200, 201});
}

TEST_CASE("subgroup operations stay within 32 lanes") {
  const Words result = output(run(R"(
    out y: u32[128, 3]
    kernel k workgroup(64) {
      let i = global_id.x
      y[i, 0] = subgroup_shuffle(i, 33)
      y[i, 1] = subgroup_shuffle_xor(i, 5)
      y[i, 2] = subgroup_ballot(i < 40)
    }
    launch k grid(2))"));
  for (std::size_t i = 0; i < 128; ++i) {
    CHECK(result[3 * i] == i / 32 * 32 + 1);
    CHECK(result[3 * i + 1] == (i ^ 5));
    CHECK(result[3 * i + 2] == (i < 32 ? ~0U : i < 64 ? 0xff : 0));
  }
}

TEST_CASE("out of bounds on any axis is absorbed and counted") {
  const Interpretation result =
      run(R"(
    in x: u32[2, 6]
    out y: u32[4]
    kernel k workgroup(2) {
      let i = global_id.x
      let wide = load4(x[0, i])
      y[i + 1] = wide.x + x[i, 0]
    }
    launch k grid(2))",
          {input("x", Words{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {2, 6})},
          {.run = {.allow_out_of_bounds = true}});
  CHECK(output(result) == Words{0, 2, 9, 3});
  CHECK(result.out_of_bounds.summary() == "out of bounds: 3 loads, 1 store and 0 atomics");
  CHECK(result.out_of_bounds.notes().at(0).message ==
        "lane 1 of workgroup 1 (global id 3) loads x[0, 3..7], whose shape is [2, 6]");
  CHECK(result.run.faults.size() == 3);
}

TEST_CASE("a false claim by the compiler is caught") {
  Program program = build(R"(
    out y: u32[2]
    kernel k workgroup(4) {
      shared s: u32[4]
      y[local_id.x] = s[0]
    }
    launch k grid(1))");
  Function& function = program.kernels[KernelId{}].function;
  const InterpreterOptions options = {.run = {.allow_out_of_bounds = true}};
  function.memories.back().needs_fill = false;
  CHECK(output(interpret(program, standard_ops(), {}, {}, options)) == Words{~0U, ~0U});

  Access access = function.body.back().access();
  access.in_bounds = true;
  function.body.back().immediate = access.immediate();
  CHECK_THROWS_WITH(interpret(program, standard_ops(), {}, {}, options),
                    doctest::Contains("marked as in bounds"));
}

TEST_CASE("stored NaNs are canonical, and inputs are left alone") {
  const Tensors inputs = {input("x", std::vector{std::bit_cast<float>(0xffc01234U), 1.0F})};
  const Interpretation result = run(R"(
    inout x: f32[2]
    kernel k workgroup(2) { x[local_id.x] = x[local_id.x] }
    launch k grid(1))",
                                    inputs);
  CHECK(output(result) == Words{0x7fc00000, 0x3f800000});
  CHECK(values_of(inputs[0].tensor)[0] == 0xffc01234);
}

TEST_CASE("a sum follows its tree, along either axis") {
  const char* source = R"(
    in x: f32[rows, cols]
    in t: f32[cols, rows]
    out y: f32[rows]
    out z: f32[rows]
    y = sum(x)
    z = sum(t, axis=0))";
  const std::pair<std::size_t, std::size_t> shapes[] = {
      {3, 0},    {0, 3},    {1500, 1}, {100, 24},    {5, 511},
      {3, 1024}, {3, 1025}, {2, 5000}, {1, 1 << 20}, {1, (1 << 20) + 2049}};
  for (const auto& shape : shapes) {
    const auto [rows, cols] = shape;
    const std::vector<float> x = random_floats(rows * cols);
    std::vector<float> t(x.size());
    for (std::size_t k = 0; k < x.size(); ++k) t[k % cols * rows + k / cols] = x[k];
    Words expected(rows);
    for (std::size_t row = 0; row < rows; ++row) {
      const float* first = x.data() + row * cols;
      expected[row] = std::bit_cast<std::uint32_t>(tree_sum({first, first + cols}));
    }
    const Interpretation result =
        run(source, {input("x", x, {rows, cols}), input("t", t, {cols, rows})},
            {.reverse = rows % 2 == 1, .check = true});
    CAPTURE(shape.second);
    CHECK(output(result, 0) == expected);
    CHECK(output(result, 1) == expected);
  }
}

TEST_CASE("a group may chain reductions and update its buffers in place") {
  const char* source = R"(
    inout x: u32[rows, cols]
    inout total: u32[rows]
    group (i: rows, reduce j: cols) {
      let v = x[i, j]
      let before = total[i]
      var low = v
      if v % 2 == 1 { low = v / 2 }
      let most = axis_max(low)
      low = most - low
      let gaps = axis_sum(low)
      total[i] = before + gaps
      x[i, j] = low + gaps + before
    })";
  for (const std::size_t cols : {0, 1, 7, 2500}) {
    const std::size_t rows = cols < 10 ? 300 : 3;
    Words x = random_words(rows * cols);
    Words total = random_words(rows);
    const Interpretation result = run(source, {input("x", x, {rows, cols}), input("total", total)},
                                      {.check = true, .count_ops = true});
    for (std::size_t row = 0; row < rows; ++row) {
      const std::span<std::uint32_t> values(x.data() + row * cols, cols);
      std::uint32_t most = 0;
      for (std::uint32_t& v : values) most = std::max(most, v = v % 2 == 1 ? v / 2 : v);
      for (std::uint32_t& v : values) v = most - v;
      total[row] = std::accumulate(values.begin(), values.end(), total[row]);
      for (std::uint32_t& v : values) v += total[row];
    }
    CHECK(output(result, 0) == x);
    CHECK(output(result, 1) == total);
    CHECK(result.counts.total.bytes_read == 4 * (x.size() + rows));
    CHECK(result.counts.total.bytes_written == 4 * (x.size() + rows));
  }
}

TEST_CASE("an estimate is exact where lanes do equal work") {
  const char* source = R"(
    in x: f32[rows, cols]
    out y: f32[rows]
    out z: f32[rows, cols]
    y = sum(x * x)
    kernel k workgroup(100) { z.flat[global_id.x] = fma(x.flat[global_id.x], 2.0, 1.0) }
    launch k grid(rows * cols / 100))";
  for (const std::size_t rows : {2, 10'000}) {
    const Tensors inputs = {input("x", random_floats(100'000), {rows, 100'000 / rows})};
    const OpCounts counted = run(source, inputs, {.count_ops = true}).counts.total;
    CHECK(counted.float_ops == 400'000);
    CHECK(estimate_ops(build(source), standard_ops(), inputs).value().total == counted);
  }
}

TEST_CASE("an interrupt stops a loop and names it") {
  std::atomic<bool> interrupt = false;
  const std::string failure =
      failure_of(R"(out y: u32[1]
    kernel spin workgroup(8) {
      while local_id.x > 4 { print("again") }
      atomic_add(y[0], 1)
    }
    launch spin grid(1))",
                 {.print = [&](std::string_view) { interrupt = true; }, .interrupt = &interrupt});
  CHECK(has(failure, ":3:7: error: kernel 'spin' was interrupted in this loop"));
  CHECK(has(failure, "3 lanes, of which the first is lane 5 of workgroup 0"));
}

}  // namespace
}  // namespace vyre::test
