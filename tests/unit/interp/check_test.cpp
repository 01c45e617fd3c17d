// Each race is shown beside the smallest change that mends it, in both orders of execution.
#include "interp/harness.h"

namespace vyre::test {
namespace {

std::string kernel(std::string_view body, std::uint32_t lanes, std::uint32_t workgroups) {
  return fmt::format(
      "out y: u32[4096]\ntemp data: u32[4096]\ntemp flags: u32[4096]\n"
      "kernel k workgroup({}) {{\nshared s: u32[64]\nlet i = local_id.x\nlet g = group_id.x\n"
      "{}\n}}\nlaunch k grid({})\n",
      lanes, body, workgroups);
}

void check_finds(std::string_view finding, const std::string& source) {
  CAPTURE(source);
  for (const bool reverse : {false, true}) {
    const std::string failure = failure_of(source, {.reverse = reverse, .check = true});
    CHECK(has(failure, finding));
  }
}

void check_races(const std::string& source) { check_finds("error: data race", source); }

void check_clean(const std::string& source) {
  CAPTURE(source);
  for (const bool reverse : {false, true}) {
    CHECK(failure_of(source, {.reverse = reverse, .check = true}) == "");
  }
}

TEST_CASE("a barrier orders the lanes of one workgroup") {
  check_races(kernel("s[i] = i; y[global_id.x] = s[63 - i]", 64, 2));
  check_clean(kernel("s[i] = i; barrier(); y[global_id.x] = s[63 - i]", 64, 2));
  check_races(kernel("y[i] = s[0]; if i == 0 { s[0] = 1 }", 64, 1));
  check_races(kernel("y[i] = s[0]; if i == 63 { s[0] = 1 }", 64, 1));
  check_clean(kernel("y[i] = s[0]; barrier(); if i == 0 { s[0] = 1 }", 64, 1));
  check_races(kernel("for r in 0..2 { s[i] = r; barrier(); y[i] += s[i ^ 1] }", 64, 1));
  check_clean(kernel("for r in 0..2 { s[i] = r; barrier(); y[i] += s[i ^ 1]; barrier() }", 64, 1));
}

TEST_CASE("a race need not change any value") {
  check_races(kernel("y[0] = 0", 2, 1));
  check_clean(kernel("atomic_store(y[0], 0)", 2, 1));
  check_races(kernel("s[i] = 0; y[i] = subgroup_shuffle_xor(i, 1) + s[i ^ 1]", 32, 1));
}

TEST_CASE("only a grid barrier orders workgroups") {
  check_races(kernel("data[g] = g; barrier(); y[g] = data[1 - g]", 1, 2));
  check_clean(kernel("data[g] = g; grid_barrier(); y[g] = data[1 - g]", 1, 2));
  check_races(kernel("grid_barrier(); data[g] = g; y[g] = data[1 - g]", 1, 2));
  // The last workgroup's own reads must not hide those of the others.
  check_races(
      kernel("y[global_id.x] = data[0]; barrier(); if global_id.x == 11 { data[0] = 1 }", 4, 3));
}

TEST_CASE("atomics race with plain accesses, and across workgroups if their scope is narrow") {
  check_clean(kernel("atomic_add(y[0], 1)", 8, 4));
  check_races(kernel("atomic_add(s[0], 1); y[i] = s[0]", 8, 1));
  check_races(kernel("if i == 0 { s[0] = 5 }\natomic_add(s[0], 1)", 8, 1));
  check_clean(kernel("y[i] = s[0] + atomic_load(s[0]); barrier(); atomic_add(s[0], 1)", 8, 1));
  check_clean(kernel("atomic_add(y[g], 1, scope=workgroup)", 8, 2));
  check_races(kernel("atomic_add(y[0], 1, scope=workgroup)", 8, 2));
}

TEST_CASE("a wide access covers all its elements") {
  check_races(kernel("y[3 * i] = u32x4(i)", 2, 1));
  check_clean(kernel("y[4 * i] = u32x4(i)", 2, 1));
}

// The workgroup that arrives last adds up what all have written.
std::string last_one_sums(std::string_view order, std::string_view before, std::string_view after) {
  return kernel(fmt::format(R"(
      data[global_id.x] = global_id.x
      {}
      if i == 0 {{ atomic_store(s[0], atomic_add(flags[0], 1, order={})) }}
      barrier()
      if atomic_load(s[0]) == 9 {{
        for other in 0..10 {{ y[i] += data[other * 4 + i] }}
      }}
      {})",
                            before, order, after),
                4, 10);
}

TEST_CASE("a release and an acquire order what barriers have gathered") {
  check_clean(last_one_sums("acq_rel", "barrier()", ""));
  check_races(last_one_sums("acq_rel", "", ""));
  check_races(last_one_sums("relaxed", "barrier()", ""));
  check_races(last_one_sums("acquire", "barrier()", ""));
  check_races(last_one_sums("release", "barrier()", ""));
  check_races(last_one_sums("acq_rel", "barrier()", "barrier(); data[global_id.x] = 0"));
}

// Each workgroup waits for the one with the ticket before its own.
std::string chain(std::string_view ticket, std::string_view work, std::string_view late = "") {
  return kernel(fmt::format(R"(
      let t = {}
      if t > 0 {{ while atomic_load(flags[t], order=acquire) == 0 {{ }} }}
      {}
      atomic_store(flags[t + 1], 1, order=release)
      {})",
                            ticket, work, late),
                1, 500);
}

TEST_CASE("order passes along a chain of tickets") {
  const char* ticket = "atomic_add(flags[0], 1)";
  check_clean(chain(ticket, "y[t + 1] = y[t] + y[t / 2] + 1"));
  check_clean(chain(ticket, "y[t] = data[0]; if t == 499 { data[0] = 1 }"));
  check_races(chain(ticket, "y[t] = data[t]", "data[t + 1] = 1"));
  // One read of many comes too late for its release.
  check_races(chain(ticket, "y[t] = data[0]; if t == 499 { data[0] = 1 }",
                    "if t == 250 { y[t] = data[0] }"));
}

TEST_CASE("an acquire that only happens to come after the release orders nothing") {
  const std::string source = kernel(R"(
      if g == 0 { data[0] = 0; atomic_store(flags[0], 1, order=release) }
      if g == 1 { atomic_max(flags[1], atomic_load(flags[0], order=acquire)); y[0] = data[0] })",
                                    1, 2);
  check_finds("data race", source);
}

TEST_CASE("waiting on a workgroup without a ticket is found") {
  const std::string failure = failure_of(chain("g", "y[t + 1] = y[t] + 1"), {.check = true});
  CHECK(has(failure, "depends on the order of atomics"));
  CHECK(has(failure, "was still in this loop"));
}

TEST_CASE("results that show the order of atomics are found") {
  const char* finding = "the result depends on the order of atomics";
  check_finds(finding, kernel("y[atomic_add(flags[0], 1)] = global_id.x", 4, 2));
  check_finds(finding, kernel("atomic_exchange(y[0], global_id.x)", 4, 2));
  check_finds(finding, kernel("atomic_add(y[0], 1); atomic_max(y[0], 2)", 4, 1));
  // Lanes in step all see the total, whichever way they go.
  check_finds(finding, kernel("atomic_add(s[0], 1); y[i] = atomic_load(s[0])", 4, 1));
  // Forwards and backwards agree.
  check_finds(finding, kernel("if atomic_add(flags[0], 1) == 1 { y[0] = g }", 1, 3));
  check_clean(kernel("let t = atomic_add(flags[0], 1); y[t] = t * t", 4, 2));
}

TEST_CASE("the points of a group may not share an element that they write") {
  const char* header = "out y: u32[8, 2000]\n";
  check_races(fmt::format("{}group (i: 8, j: 2000) {{ y[i, j / 2] = j }}", header));
  check_races(
      fmt::format("{}group (i: 8, reduce j: 2000) {{ y[0, 0] = axis_sum(i + j) }}", header));
  check_clean(
      fmt::format("{}group (i: 8, reduce j: 2000) {{ y[i, 0] = axis_sum(i + j) }}", header));
}

}  // namespace
}  // namespace vyre::test
