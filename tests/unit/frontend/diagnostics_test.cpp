#include <initializer_list>
#include <utility>

#include "frontend/source_helpers.h"

namespace vyre {
namespace {

using Cases = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// The text of a case is on line 2.
constexpr std::string_view kBuffers = "in x: f32[n]; in m: u32[n, 4]; out y: f32[n]; out c: u32\n";

void check_steps(Cases cases) {
  for (const auto& [text, expected] : cases) {
    check_refused(fmt::format("{}{}", kBuffers, text), expected);
  }
}

void check_bodies(Cases cases) {
  for (const auto& [text, expected] : cases) {
    check_refused(fmt::format("{}kernel k {{ let i = global_id.x\n{}\n}}\nlaunch k over n\n"
                              "fn f(v: f32) -> f32 {{ return v }}\n"
                              "fn g(v: u8) {{}}\nfn g(v: u16) {{}}",
                              kBuffers, text),
                  expected);
  }
}

TEST_CASE("source without statements is refused") {
  for (const char* text : {"", " \r\n", "// nothing\n", "\xef\xbb\xbf"}) {
    check_refused(text, "test.vyre: error: the source is empty");
  }
  check_refused("\xff\xfein", "the source is UTF-16");
}

TEST_CASE("faults of syntax") {
  check_steps({
      {"y = x $ 1", "2:7: error: unexpected character '$'"},
      {"# note", "comments start with //"},
      {"y = \xc3\xa9", "2:5: error: unexpected byte 0xc3"},
      {"y = 1.0f", "2:5: error: '1.0f' is not a number"},
      {"y = 0x1.8", "'0x1.8' is not a number"},
      {"import \"a", "2:8: error: the closing \" is missing"},
      {"import \"\\q\"", "2:9: error: unknown escape"},
      {"/* open", "2:1: error: this comment never ends"},
      {"y = x +", "2:8: error: expected an expression after '+'"},
      {"y = (x\nc = 1", "2:7: error: expected ',' or ')' after 'x'"},
      {"y = x y = x", "2:7: error: expected the end of the statement, not 'y'"},
      {"y = x[0:2]", "a slice is written begin..end"},
      {"kernel k {", "2:10: error: this '{' is never closed"},
      {"}", "2:1: error: this '}' closes nothing"},
      {"kernal k {}", "did you mean 'kernel'?"},
      {"out z: float[n]", "2:8: error: expected a type, not 'float'"},
      {"let for = 1", "2:5: error: 'for' is a reserved word"},
      {"repeat { }", "every 'repeat' has a bound"},
      {"launch k on n", "expected 'over', 'grid' or 'indirect'"},
      {"y = x @1:1", "'@' needs a 'source' line"},
      {"type t = f32; type t = u32", "'t' names a type"},
  });
}

TEST_CASE("faults of declarations and steps") {
  check_steps({
      {"out y: f32[n]", "2:5: error: 'y' is already declared"},
      {"let y = x", "to assign to it, write y = ..."},
      {"y = z\nin z: f32[n]", "2:5: error: 'z' is used before it is declared"},
      {"in z: f32[_]", "2:11: error: '_' can only be the first extent"},
      {"out z: f32[0 - 1]", "outside 0 to 4294967295"},
      {"out z: f32[n / 0]", "2:14: error: a size is divided by zero"},
      {"out z: f32[c]", "'c' is not a size that is known before the run"},
      {"const t: u8[2] = [1]", "expected a list of 2 items"},
      {"const t: u8[2] = [1, 256]", "2:22: error: 256 is out of range for u8"},
      {"const t = x[0]", "a constant cannot use the elements of 'x'"},
      {"repeat 2 { in z: f32 }", "is declared at the top level"},
      {"x = y", "2:1: error: 'x' is declared 'in', so it cannot be written"},
      {"let t = x + x; t = x", "declare it with 'var'"},
      {"y = m", "'y' is f32[n], but the value is u32[n, 4]"},
      {"c = 1.5", "2:5: error: expected u32, not the float 1.5"},
      {"y = x + n", "2:7: error: 'add' needs operands of one type, but has f32 and u32"},
      {"y = x && x", "expected bool, not f32[n]"},
      {"y = sum(x, 0)", "name an attribute, as in axis=..."},
      {"y = sum(x, axes=0)", "did you mean 'axis'?"},
      {"sum(x)", "the result of 'sum' is not used"},
      {"y = x[-1]", "an index cannot be negative"},
      {"y = x[0..c]", "the length of a slice cannot depend on a value that the run computes"},
      {"y = x[0, 0]", "takes at most 1 index, not 2"},
      {"y = x[m]", "an index must be one u32, not u32[n, 4]"},
      {"if c < 1 { }", "'c' is not a size"},
      {"for i in 0..n { }", "must be a constant, but this depends on 'n'"},
      {"while true { }", "between steps, write repeat"},
      {"repeat 2 { } until unchanged", "there is nothing to watch"},
      {"swap y, x", "2:9: error: 'x' is declared 'in'"},
      {"kernel count {}\nlaunch cuont", "did you mean 'count'?"},
      {"kernel k(a: f32[2]) {}\nlaunch k(x)", "3:10: error: 'k' needs f32[2] for 'a', not f32[n]"},
      {"kernel k(a: u32[w]) {}\nlaunch k(x)", "'a' must be u32 with 1 axis, not f32[n]"},
      {"kernel k(a: f32) {}\nlaunch k", "'k' takes 1 argument, not 0"},
      {"kernel k workgroup(0) {}", "a workgroup has 1 to 1024 lanes, not 0"},
      {"kernel k(a: f32[w]) { a[0] = u32(1) }", "2:30: error: expected f32, not u32"},
      {"fn f(a: f32) {}\nfn f(b: f32) {}", "already defined for these parameter types"},
      {"fn f(a: f32) -> f32 { if a < 0 { return a } }", "can reach its end without a 'return'"},
      {"fn f() { break }\nkernel k { loop { f() } }", "'break' is not inside a loop"},
      {"op f(a) { return f(a) }\ny = f(x)", "'f' calls itself"},
      {"import \"missing.vyre\"", "2:8: error: cannot import 'missing.vyre'"},
  });
}

TEST_CASE("faults inside a kernel") {
  check_bodies({
      {"i = 1", "3:1: error: 'i' is not a variable"},
      {"y[i] = i", "3:8: error: expected f32, not u32"},
      {"y[i] = x", "pick an element, as in x[i]"},
      {"y[i32(0)] = 1", "expected u32, not i32"},
      {"c = m[i]", "so it takes 2 indices, not 1"},
      {"c = -1", "-1 is out of range for u32"},
      {"y[i] = 1e39", "1e39 is out of range for f32"},
      {"if i { }", "expected bool, not u32"},
      {"if !i { }", "expected bool, not u32"},
      {"if true { let a = 1 }; c = a", "unknown name 'a'"},
      {"c = global_id", "'global_id' needs an axis"},
      {"c = popcnt(i)", "did you mean 'popcount'?"},
      {"c = raw_bitcast(u32, x[i])", "unknown function 'raw_bitcast'"},
      {"c = bitcast(u64, i)", "their sizes differ"},
      {"y[i] = sum(x)", "it can only be used between steps"},
      {"c = min(i)", "'min' takes 2 arguments, not 1"},
      {"y[i] = f(i)", "'f' cannot take (u32)"},
      {"g(1)", "this call fits more than one 'g'"},
      {"let (a, b) = f(1)", "expected a tuple of 2 values, not f32"},
      {"sqrt(x[i])", "the result of 'sqrt' is not used"},
      {"i++", "write i += 1"},
      {"return; c = 1", "this statement can never run"},
      {"atomic_add(y[i], 1)", "'atomic_add' needs a 32-bit or 64-bit integer, not f32"},
      {"atomic_add(m[i, 0], 1)", "'m' is declared 'in'"},
      {"atomic_add(c, 1, order=strong)", "must be one of relaxed, acquire, release, acq_rel"},
      {"shared s: u32[n]", "fix it with -D n=N"},
      {"c = load4(m[i, 0])[i]", "the index of a vector must be a constant"},
      {"c = load2(m[i, 0]).z", "u32x2 has no element 2"},
      {"let v = u32x4(1, 2)", "u32x4 takes 4 elements, not 2"},
      {"const k = i", "'i' is not a constant"},
      {"print(\"{} {}\", i)", "    3 | print("},
      {"launch k", "cannot be inside a kernel"},
  });
}

TEST_CASE("a definition must suit a dimension or a constant") {
  const std::string text = fmt::format("{}in alpha: f32; const SIZE = 4", kBuffers);
  check_refused(text, "did you mean 'SIZE'?", {{"size", "1"}});
  check_refused(text, "give it with -i alpha=1", {{"alpha", "1"}});
  check_refused(text, "-D n=-1 is not a size", {{"n", "-1"}});
  check_refused(text, "-D SIZE=1.5 does not suit this constant", {{"SIZE", "1.5"}});
}

TEST_CASE("source past a limit is refused") {
  constexpr std::size_t kMany = 100'000;
  for (const char* part : {"(", "-", "f(", "[", "1 + ", "1 ? 1 : "}) {
    check_refused("c = " + repeated(part, kMany) + "1", "nested more than 1000 levels");
  }
  check_refused(repeated("repeat 1 {", kMany), "nested more than 1000 levels");
  check_refused(repeated("if true {} else ", kMany), "nested more than 1000 levels");
  check_refused("for i in 0..4000000000 {}", "at most 65536 times");
  check_refused("for i in 0..65536 { for j in 0..65536 {} }", "expands to more than");
  check_refused("temp a: u8; temp b: u8; for i in 0..500 { for j in 0..500 { swap a, b } }",
                "more than 200000 steps");
  check_refused("fn f(v: bool) {" + repeated("if v { return }\n", kMany) + "}",
                "nests more than 2000 levels");

  std::string chain = "fn g0(v: u32) -> u32 { return v }\n";
  std::string doubling = chain;
  for (int k = 1; k <= 5000; ++k) {
    chain += fmt::format("fn g{}(v: u32) -> u32 {{ return g{}(v) }}\n", k, k - 1);
    if (k > 40) continue;
    doubling += fmt::format("fn g{0}(v: u32) -> u32 {{ return g{1}(g{1}(v)) }}\n", k, k - 1);
  }
  check_refused(chain + "const c = g5000(1)", "nests more than 2000 levels");
  check_refused(doubling + "const c = g40(1)", "expands to more than");
}

}  // namespace
}  // namespace vyre
