// Random kernels. They are free of races by construction: inputs are only read, each lane owns a
// row of every output, and lanes exchange values only between barriers.

#include <fmt/format.h>

#include <algorithm>

#include "testing/random/expressions.h"
#include "testing/random/generate.h"
#include "testing/random/kernel_writer.h"

namespace vyre::testing {
namespace {

constexpr std::size_t kMaxDepth = 4;
constexpr std::array kAtomicTypes = {Scalar::U32, Scalar::I32, Scalar::U64, Scalar::I64};
constexpr std::array kCommutative = {Op::AtomicAdd, Op::AtomicMin, Op::AtomicMax,
                                     Op::AtomicAnd, Op::AtomicOr,  Op::AtomicXor};

class KernelGenerator : KernelWriter {
 public:
  explicit KernelGenerator(Random& random) : KernelWriter(random) {}

  std::string generate() {
    choose_launch();
    types_ = {kIndex, Scalar::Bool};
    for (int i = 0; i < 2; ++i) types_.push_back(random_.pick(kScalars));
    types_.push_back(random_.pick({Scalar::F32, Scalar::F32, Scalar::I32, Scalar::F64}));

    scopes_.emplace_back();
    line("let slot = " + slot_);
    values_.push_back({"slot", kIndex, Uniformity::Lane, false, true});
    for (const Scalar type : types_) load(type);
    statements(10 + random_.below(16));
    keep_values();
    return assemble();
  }

 private:
  // Arithmetic.

  void arithmetic() {
    const Signature signature = random_signature(random_, any_type(), types_, library_budget_);
    const Uniformity limit = random_.one_in(6) ? Uniformity::Workgroup : Uniformity::Lane;
    Uniformity uniformity = Uniformity::Workgroup;
    std::vector<std::string> operands;
    for (const Scalar type : signature.operands) {
      const Value operand = value(type, limit);
      uniformity = std::max(uniformity, operand.uniformity);
      operands.push_back(operand.name);
    }
    const Value result = define(signature.result, uniformity, spell_call(signature, operands));
    if (std::find(types_.begin(), types_.end(), result.type) == types_.end()) {
      types_.push_back(result.type);
    }
  }

  void builtin() {
    const auto id = static_cast<Builtin>(random_.below(kBuiltinSpellings.size()));
    const bool of_group =
        family_of(id) == Builtin::GroupIdX || family_of(id) == Builtin::GroupCountX;
    const Uniformity of_lanes = id == Builtin::SubgroupId ? Uniformity::Subgroup : Uniformity::Lane;
    define(kIndex, of_group ? Uniformity::Workgroup : of_lanes,
           std::string(kBuiltinSpellings[static_cast<std::size_t>(id)]));
  }

  // Sums and quotients of ids are what a compiler proves ranges and strides of.
  Value index_arithmetic() {
    if (random_.one_in(2)) builtin();
    Value result = random_.one_in(3) ? Value{"slot"} : value(kIndex);
    for (std::uint32_t i = 1 + random_.below(3); i > 0; --i) {
      const char* op = random_.pick(
          {"add", "add", "sub", "mul", "div", "rem", "shr", "shl", "and", "or", "min", "max"});
      const char* other = random_.pick(
          {"1", "1", "2", "3", "4", "31", "32", "33", "100", "n", "0xfffffff0", "lane_id"});
      result = define(kIndex, Uniformity::Lane, fmt::format("{}({}, {})", op, result.name, other));
    }
    return result;
  }

  // The first guards make the load safe, and the others nearly do.
  void guarded_load() {
    constexpr std::array kGuards = {"{0} < n",     "{0} < 32",    "!({0} >= n)",   "{0} <= n",
                                    "{0} + 1 < n", "{0} - 1 < n", "i32({0}) < 32", "{0} / 2 < n"};
    const std::string at = index_arithmetic().name;
    const char* guard = kGuards[random_.below(allows_out_of_bounds_ ? kGuards.size() : 3)];
    const Scalar type = any_type();
    const std::string name = fresh("m");
    values_.push_back({name, type, Uniformity::Lane, true});
    line(fmt::format("var {}: {}", name, name_of(type)));
    line(fmt::format("if {} {{ {} = {}[{}] }}", fmt::format(fmt::runtime(guard), at), name,
                     input(type), at));
  }

  // Neighbouring lanes write neighbouring elements, of a buffer that may need no fill.
  void dense_store() {
    const Value stored = value(any_type());
    const std::string buffer = fresh("z");
    declarations_ += fmt::format("out {}: {}[{}]\n", buffer, name_of(stored.type), slots_);
    const bool is_shifted = allows_out_of_bounds_ && random_.one_in(2);
    line(fmt::format("{}[slot{}] = {}", buffer, is_shifted ? random_.pick({" + 1", " - 1"}) : "",
                     stored.name));
  }

  void call_function() {
    const Scalar type = any_type();
    const std::string name = fresh("p");
    functions_ +=
        fmt::format("fn {0}(c: bool, a: {1}) -> {1} {{\n  if c {{ return {2} }}\n  return a\n}}\n",
                    name, name_of(type), random_literal(random_, type));
    const Value condition = value(Scalar::Bool);
    define(type, Uniformity::Lane,
           fmt::format("{}({}, {})", name, condition.name, value(type).name));
  }

  void variable() {
    const auto found = std::find_if(values_.rbegin(), values_.rend(), [&](const Value& each) {
      return each.is_variable && !random_.one_in(3);
    });
    if (found != values_.rend()) {
      const Scalar type = found->type;
      const char* assign = type == Scalar::Bool ? "=" : random_.pick({"=", "+=", "+=", "*="});
      const std::string head = fmt::format("{} {} ", found->name, assign);
      return line(head + value(type).name);
    }
    const Value first = value(any_type());
    values_.push_back({fresh("m"), first.type, Uniformity::Lane, true});
    line(fmt::format("var {}: {} = {}", values_.back().name, name_of(first.type), first.name));
  }

  // Memory.

  void load_constant() {
    const Scalar type = any_type();
    const std::string name = fresh("c");
    if (random_.one_in(2)) {
      declarations_ += fmt::format("in {}: {}\n", name, name_of(type));
      other_inputs_ += fmt::format("//! in {} = noise({})\n", name, random_seed(random_));
      define(type, has_tail_ ? Uniformity::Lane : Uniformity::Workgroup, name);
      return;
    }
    std::vector<std::string> table(3);
    for (std::string& element : table) element = random_literal(random_, type);
    declarations_ +=
        fmt::format("const {}: {}[3] = [{}]\n", name, name_of(type), fmt::join(table, ", "));
    define(type, Uniformity::Lane, fmt::format("{}[{}]", name, index("3").name));
  }

  std::uint32_t random_width() { return random_.pick({1, 1, 1, 2, 4, 4, 8, 16}); }

  // `place` is an element up to its last index, as in "y[slot, ".
  void read(Scalar type, const std::string& place, const std::string& extent, std::uint32_t width) {
    const std::string element = place + index(extent, width).name + "]";
    if (width == 1) {
      define(type, Uniformity::Lane, element);
      return;
    }
    const std::string vector = fresh("w");
    line(fmt::format("let {} = load{}({})", vector, width, element));
    for (int i = 0; i < 2; ++i) {
      define(type, Uniformity::Lane, fmt::format("{}[{}]", vector, random_.below(width)));
    }
  }

  void write(Scalar type, const std::string& place, const std::string& extent,
             std::uint32_t width) {
    std::vector<std::string> elements(width);
    for (std::string& element : elements) element = value(type).name;
    const std::string stored =
        width == 1 ? elements[0]
                   : fmt::format("{}x{}({})", name_of(type), width, fmt::join(elements, ", "));
    line(fmt::format("{}{}] = {}", place, index(extent, width).name, stored));
  }

  void access_buffer() {
    const Scalar type = any_type();
    const std::uint32_t width = random_width();
    if (random_.one_in(3)) return read(type, input(type) + "[", "n", width);
    // An index past the work columns is out of bounds or in the lane's own row: never a race.
    const std::string row = output(type) + "[slot, ";
    if (!random_.one_in(4)) write(type, row, std::to_string(kWorkColumns), width);
    if (random_.one_in(2)) read(type, row, std::to_string(kWorkColumns), random_width());
  }

  void local_array() {
    const Scalar type = any_type();
    const std::string name = fresh("l");
    const std::string extent = random_.pick({"4", "5", "8"});
    line(fmt::format("local {}: {}[{}]", name, name_of(type), extent));
    for (std::uint32_t i = 1 + random_.below(3); i > 0; --i) {
      write(type, name + "[", extent, random_.pick({1, 1, 2, 4}));
    }
    read(type, name + "[", extent, random_.pick({1, 1, 2}));
  }

  // Lanes together.

  std::string declare_shared(Scalar type, const std::string& shape) {
    const std::string name = fresh("s");
    body_.insert(0, fmt::format("  shared {}: {}[{}]\n", name, name_of(type), shape));
    return name;
  }

  void exchange_in_workgroup() {
    const Scalar type = any_type();
    const std::string array = declare_shared(type, fmt::format("{}, 4", lanes_));
    write(type, array + "[local_index, ", "4", random_.pick({1, 1, 2, 4}));
    line("barrier()");
    const std::string row = fmt::format("{}[{}, ", array, index(std::to_string(lanes_)).name);
    read(type, row, "4", random_.pick({1, 1, 2, 4}));
    line("barrier()");
  }

  void exchange_in_grid() {
    const Value sent = value(any_type());
    const std::string buffer = fresh("g");
    declarations_ += fmt::format("temp {}: {}[{}]\n", buffer, name_of(sent.type), slots_);
    line(fmt::format("{}[slot] = {}", buffer, sent.name));
    line("grid_barrier()");
    read(sent.type, buffer + "[", slots_, 1);
  }

  void subgroup_op() {
    if (random_.one_in(4)) {
      define(kIndex, Uniformity::Lane,
             fmt::format("subgroup_ballot({})", value(Scalar::Bool).name));
      return;
    }
    const Value operand = value(any_type());
    if (operand.type != Scalar::Bool && random_.one_in(4)) {
      define(operand.type, Uniformity::Lane,
             fmt::format("subgroup_{}({})", random_.pick({"sum", "min", "max"}), operand.name));
      return;
    }
    const Op op = random_.pick({Op::Shuffle, Op::ShuffleXor});
    define(operand.type, Uniformity::Lane,
           fmt::format("{}({}, {})", info(op).spelling, operand.name, value(kIndex).name));
  }

  // All lanes update a few counters with one operation, and none looks at the old values.
  void contended_atomic(bool in_shared) {
    const Scalar type = random_.pick(kAtomicTypes);
    const std::string counters = in_shared ? declare_shared(type, "3") : fresh("h");
    if (!in_shared) declarations_ += fmt::format("out {}: {}[3]\n", counters, name_of(type));
    const Op op = random_.pick(kCommutative);
    const Value operand = value(type);
    line(fmt::format("{}({}[{}], {})", info(op).spelling, counters, index("3").name, operand.name));
    if (!in_shared) return;
    line("barrier()");
    read(type, counters + "[", "3", 1);
    line("barrier()");
  }

  // On the lane's own row, any atomic has one result.
  void private_atomic() {
    const Scalar type = random_.pick(kAtomicTypes);
    const std::string buffer = output(type);
    const std::string element = fmt::format("{}[slot, {}]", buffer, index("2").name);
    for (int i = 0; i < 2; ++i) {
      OpInfo row = random_.pick(kOps);
      while (row.effect != Effect::Atomic) row = random_.pick(kOps);
      std::string call = fmt::format("{}({}", row.spelling, element);
      for (std::size_t k = 0; k < value_operand_count(row.op); ++k) call += ", " + value(type).name;
      if (random_.one_in(3)) {
        call += row.form == Form::Load    ? ", order=acquire"
                : row.form == Form::Store ? ", order=release"
                                          : ", order=acq_rel";
      }
      call += random_.one_in(4) ? ", scope=workgroup)" : ")";
      if (row.form == Form::Store) {
        line(call);
      } else {
        define(type, Uniformity::Lane, call);
      }
    }
  }

  // Control.

  Value condition(Uniformity limit) {
    if (limit == Uniformity::Lane && random_.one_in(2)) return value(Scalar::Bool);
    Value result = value(kIndex, limit);
    if (limit != Uniformity::Lane && random_.one_in(2)) {
      result = {limit == Uniformity::Subgroup ? "subgroup_id" : "group_id.x", kIndex, limit};
    }
    result.name = fmt::format("{} % 3 {} 1", result.name, random_.pick({"==", "!=", "<", ">="}));
    return result;
  }

  Uniformity any_uniformity() {
    return random_.pick(
        {Uniformity::Workgroup, Uniformity::Subgroup, Uniformity::Lane, Uniformity::Lane});
  }

  // The widest variation that a jump may have without changing what its loops' bodies relied on.
  Uniformity jump_limit(bool is_return) const {
    Uniformity limit = Uniformity::Lane;
    for (const Scope& scope : scopes_) {
      if (scope.is_loop) limit = is_return ? std::min(limit, scope.control) : scope.control;
    }
    return limit;
  }

  void jump() {
    const bool in_loop = std::any_of(scopes_.begin(), scopes_.end(),
                                     [](const Scope& scope) { return scope.is_loop; });
    const bool is_return = !in_loop || random_.one_in(5);
    const Uniformity limit = std::min(jump_limit(is_return), any_uniformity());
    if (control() > jump_limit(is_return) || (is_return && !random_.one_in(3))) return;
    const Value taken = condition(limit);
    line(fmt::format("if {} {{ {} }}", taken.name,
                     is_return ? "return" : random_.pick({"break", "continue"})));
    if (!is_return) return;
    after_return_ = std::max(control(), taken.uniformity);
    has_returned_ = true;
  }

  void open(const std::string& head, Uniformity uniformity, bool is_loop) {
    line(head + " {");
    scopes_.push_back({values_.size(), std::max(control(), uniformity), is_loop});
  }

  void fill_and_close(bool is_last = true) {
    statements(2 + random_.below(4));
    variable();
    keep_values();
    values_.resize(scopes_.back().first_value);
    scopes_.pop_back();
    if (is_last) line("}");
  }

  void branch() {
    const Value taken = condition(any_uniformity());
    const bool has_else = random_.one_in(2);
    open("if " + taken.name, taken.uniformity, false);
    fill_and_close(!has_else);
    if (!has_else) return;
    open("} else", taken.uniformity, false);
    fill_and_close();
  }

  void loop() {
    const Uniformity uniformity = any_uniformity();
    const std::string rounds = value(kIndex, uniformity).name + " % 4";
    const std::string counter = fresh("k");
    if (uniformity == Uniformity::Lane && random_.one_in(2)) {
      line(fmt::format("var {}: u32 = {}", counter, rounds));
      const bool is_while = random_.one_in(2);
      open(is_while ? fmt::format("while {} < 4", counter) : "loop", uniformity, true);
      line(counter + " += 1");
      if (!is_while) line(fmt::format("if {} > 4 {{ break }}", counter));
      values_.push_back({counter, kIndex, uniformity, false, true});
    } else {
      const Scalar type = random_.one_in(2) ? kIndex : random_.pick(kAtomicTypes);
      const int begin = random_.pick({0, 0, is_signed(type) ? -2 : 1});
      open(fmt::format("for {0} in {1}({2})..{1}({3})", counter, name_of(type), begin, rounds),
           uniformity, true);
      values_.push_back({counter, type, scopes_.back().control});
    }
    fill_and_close();
  }

  void report() {
    const Value shown = value(kIndex);
    line(random_.one_in(2) ? fmt::format("assert({} % 4 < 4, \"never fails\")", shown.name)
                           : fmt::format("print(\"v={{}}\", {})", shown.name));
  }

  void statement() {
    const bool may_nest = scopes_.size() < kMaxDepth && budget_ > 0;
    const bool together = control() <= Uniformity::Workgroup;
    switch (random_.below(40)) {
      case 0: return builtin();
      case 1: return random_.one_in(2) ? call_function() : report();
      case 2: return load_constant();
      case 3:
      case 4: return variable();
      case 5:
      case 6: return access_buffer();
      case 7: return local_array();
      case 8: return private_atomic();
      case 9: return contended_atomic(together && random_.one_in(2));
      case 10: return together ? exchange_in_workgroup() : builtin();
      case 11:
        if (scopes_.size() == 1 && !has_returned_ && random_.one_in(3)) return exchange_in_grid();
        break;
      case 12:
      case 13:
        if (lanes_ % kSubgroupSize == 0 && control() <= Uniformity::Subgroup) return subgroup_op();
        break;
      case 14:
      case 15: return may_nest ? branch() : variable();
      case 16:
      case 17: return may_nest ? loop() : variable();
      case 18:
      case 19:
      case 20: return jump();
      case 21:
      case 22: return guarded_load();
      case 23: return dense_store();
      default: break;
    }
    arithmetic();
  }

  void statements(std::uint32_t count) {
    for (; count > 0; --count, --budget_) statement();
  }

  int budget_ = 40;  // Of statements, after which no more scopes open.
  int library_budget_ = 1;
};

}  // namespace

std::string generate_kernel(Random& random) { return KernelGenerator(random).generate(); }

}  // namespace vyre::testing
