#include "emit/ptx/ptx.h"

#include <algorithm>
#include <charconv>

#include "emit/ptx/spelling.h"
#include "ir/evaluate.h"

namespace vyre::ptx {
namespace {

constexpr std::uint32_t kArrayAlignment = 16;
constexpr std::int64_t kMaxSignedCount = std::int64_t{1} << 31;
constexpr std::string_view kAxes = "xyz";
constexpr std::string_view kAllLanes = "-1";

std::uint32_t array_bytes(const Memory& array) {
  const std::uint32_t bytes =
      element_count(array.type.shape).evaluate({}) * size_of(array.type.element);
  return std::max(1U, (bytes + kArrayAlignment - 1) / kArrayAlignment) * kArrayAlignment;
}

std::string_view state_space(Space space) {
  switch (space) {
    case Space::Buffer: return "global";
    case Space::Shared: return "shared";
    case Space::Local: return "local";
  }
  internal_error("unknown memory space");
}

// The elements of a vector are in consecutive registers.
struct Register {
  RegisterClass kind = RegisterClass::B32;
  std::uint32_t number = 0;

  Register operator[](std::uint64_t element) const {
    return {kind, number + static_cast<std::uint32_t>(element)};
  }
};

class KernelPrinter {
 public:
  explicit KernelPrinter(const Kernel& kernel)
      : kernel_(kernel),
        function_(kernel.function),
        partners_(function_.scope_partners()),
        usage_(function_.usage()),
        registers_(function_.body.size()) {}

  void print(std::string& out) {
    find_bases();
    for (const ValueId id : function_.body.ids()) print(id, function_[id]);
    line("ret");

    const auto [x, y, z] = kernel_.workgroup;
    out += fmt::format("\n.visible .entry {}(\n{})\n.reqntid {}, {}, {}\n{{\n", entry_name(kernel_),
                       parameters(), x, y, z);
    for (std::size_t kind = 0; kind < counts_.size(); ++kind) {
      if (counts_[kind] == 0) continue;
      out += fmt::format("  .reg .{} {}<{}>;\n", kRegisterTypes[kind], kRegisterPrefixes[kind],
                         counts_[kind]);
    }
    out += code_;
    out += "}\n";
  }

 private:
  // Text is appended piece by piece, as formatting would take most of the time to compile.
  void put(std::string_view text) { code_ += text; }
  void put(std::uint64_t number) {
    std::array<char, 20> digits{};
    code_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  }
  void put(Register reg) {
    put(kRegisterPrefixes[static_cast<std::size_t>(reg.kind)]);
    put(reg.number);
  }
  void put(std::span<const Register> operands) {
    for (const Register& operand : operands) {
      if (&operand != operands.data()) put(", ");
      put(operand);
    }
  }

  template <typename... Operands>
  void line(std::string_view opcode, const Operands&... operands) {
    put("  ");
    put(opcode);
    [[maybe_unused]] std::string_view separator = " ";
    ((put(std::exchange(separator, ", ")), put(operands)), ...);
    put(";\n");
  }

  static std::string name(Register reg) {
    return fmt::format("{}{}", kRegisterPrefixes[static_cast<std::size_t>(reg.kind)], reg.number);
  }
  static std::string typed(std::string_view mnemonic, Scalar type) {
    return std::string(mnemonic) + "." + std::string(register_type(type));
  }

  Register fresh(Type type) {
    const RegisterClass kind = register_class(type.scalar);
    std::uint32_t& count = counts_[static_cast<std::size_t>(kind)];
    return {kind, std::exchange(count, count + type.width)};
  }

  template <typename... Operands>
  Register compute(Scalar type, std::string_view opcode, const Operands&... operands) {
    const Register result = fresh(type);
    line(opcode, result, operands...);
    return result;
  }

  void move(Scalar type, Register to, Register from) { line(typed("mov", type), to, from); }

  Register copy(Scalar type, Register from) { return compute(type, typed("mov", type), from); }

  std::string parameters() const {
    std::string text;
    for (const MemoryId id : IdRange<MemoryId>(function_.buffer_count())) {
      text += fmt::format("  .param .u64 buffer{},  // {}\n", index_of(id),
                          function_.memories[id].name);
    }
    for (std::size_t word = 0; word < function_.dims.size(); ++word) {
      text += fmt::format("  .param .u32 word{},  // {}\n", word, to_string(function_.dims[word]));
    }
    return text +
           "  .param .u32 first_y, .param .u32 first_z, .param .u32 count_y, .param .u32 count_z\n";
  }

  void find_bases() {
    std::uint32_t shared_offset = 0;
    for (const MemoryId id : function_.memories.ids()) {
      const Memory& memory = function_.memories[id];
      const auto count = element_count(memory.type.shape).constant();
      is_small_.add(count && *count <= kMaxSignedCount);
      if (memory.space == Space::Buffer) {
        const Register pointer =
            compute(Scalar::U64, "ld.param.u64", fmt::format("[buffer{}]", index_of(id)));
        bases_.add(compute(Scalar::U64, "cvta.to.global.u64", pointer));
      } else if (memory.space == Space::Shared) {
        bases_.add(compute(Scalar::U32, "mov.u32", fmt::format("shared_arrays+{}", shared_offset)));
        shared_offset += array_bytes(memory);
      } else {
        line(fmt::format(".local .align {} .b8 array{}[{}]", kArrayAlignment, index_of(id),
                         array_bytes(memory)));
        bases_.add(compute(Scalar::U64, "mov.u64", fmt::format("array{}", index_of(id))));
      }
    }
  }

  void print(ValueId id, const Inst& inst) {
    x_.clear();
    for (const ValueId operand : function_.operands(inst)) x_.push_back(registers_[operand]);
    Register& result = registers_[id];
    switch (info(inst.op).effect) {
      case Effect::None: result = is_leaf(inst.op) ? leaf(inst) : pure(inst); return;
      case Effect::Variable:
        if (inst.op == Op::Set)
          return line(guard_ + typed("mov", operand_type(inst)), x_[0], x_[1]);
        result = copy(inst.type.scalar, x_[0]);
        return;
      case Effect::Read: result = load(inst); return;
      case Effect::Write: return store(inst);
      case Effect::Atomic: result = atomic(id, inst); return;
      case Effect::Subgroup: result = subgroup(inst); return;
      case Effect::Control: return control(id, inst);
      case Effect::Synchronise:
        if (inst.op == Op::GridBarrier) meet_other_workgroups(id);
        return line("bar.sync", "0");
      case Effect::Library:
      case Effect::Reduction:
      case Effect::Report: break;
    }
    illegal(inst);
  }

  [[noreturn]] static void illegal(const Inst& inst) {
    internal_error(fmt::format("'{}' is not in legal form for PTX", info(inst.op).spelling));
  }

  Scalar operand_type(const Inst& inst) const {
    return function_[function_.operands(inst).back()].type.scalar;
  }

  Register leaf(const Inst& inst) {
    const Scalar type = inst.type.scalar;
    switch (inst.op) {
      case Op::Const: return compute(type, typed("mov", type), immediate({type, inst.immediate}));
      case Op::Dim: return compute(type, "ld.param.u32", fmt::format("[word{}]", inst.immediate));
      case Op::Builtin: return builtin(inst.builtin());
      default: illegal(inst);
    }
  }

  Register builtin(Builtin id) {
    constexpr Scalar kU32 = Scalar::U32;
    const std::uint32_t axis = axis_of(id);
    const auto special = [&](std::string_view reg) {
      return compute(kU32, "mov.u32", fmt::format("%{}.{}", reg, kAxes[axis]));
    };
    const auto parameter = [&](std::string_view word) {
      return compute(kU32, "ld.param.u32", fmt::format("[{}_{}]", word, kAxes[axis]));
    };
    const auto scaled = [&](Register major, std::uint32_t extent, Builtin minor) {
      const Register rest = builtin(minor);
      return compute(kU32, "mad.lo.u32", major, extent, rest);
    };
    const Extent3& workgroup = kernel_.workgroup;
    switch (family_of(id)) {
      case Builtin::LocalIdX: return special("tid");
      case Builtin::GroupCountX: return axis == 0 ? special("nctaid") : parameter("count");
      case Builtin::GroupIdX: {
        const Register in_piece = special("ctaid");
        return axis == 0 ? in_piece : compute(kU32, "add.u32", in_piece, parameter("first"));
      }
      case Builtin::GlobalIdX:
        return scaled(builtin(along(Builtin::GroupIdX, axis)), workgroup[axis],
                      along(Builtin::LocalIdX, axis));
      case Builtin::LaneId: return compute(kU32, "mov.u32", "%laneid");
      case Builtin::SubgroupId: return compute(kU32, "shr.u32", builtin(Builtin::LocalIndex), "5");
      default:
        if (workgroup[0] == kernel_.lanes()) return special("tid");
        return scaled(scaled(builtin(Builtin::LocalIdZ), workgroup[1], Builtin::LocalIdY),
                      workgroup[0], Builtin::LocalIdX);
    }
  }

  Register pure(const Inst& inst) {
    const Scalar type = inst.type.scalar;
    if (const auto direct = opcode(inst.op, type, operand_type(inst))) {
      // The assembler divides by multiplying only if it sees the constant in place.
      const auto divisor = function_.literal(function_.operands(inst).back());
      if (divisor && is_integer(type) && (inst.op == Op::Div || inst.op == Op::Rem)) {
        return compute(type, *direct, x_[0], immediate(*divisor));
      }
      return compute(type, *direct, std::span<const Register>(x_));
    }
    switch (inst.op) {
      case Op::Extract: return x_[0][inst.immediate];
      case Op::Pack: {
        const Register vector = fresh(inst.type);
        for (std::size_t k = 0; k < x_.size(); ++k) move(type, vector[k], x_[k]);
        return vector;
      }
      case Op::Eq: return compute(type, "not.pred", compute(type, "xor.pred", x_[0], x_[1]));
      case Op::Select: return select(type, x_[0], x_[1], x_[2]);
      case Op::Cast: return cast(type, operand_type(inst), x_[0]);
      default: return bit_operation(inst);
    }
  }

  Register select(Scalar type, Register condition, Register a, Register b) {
    if (type != Scalar::Bool) return compute(type, typed("selp", type), a, b, condition);
    const Register chosen = compute(type, "and.pred", condition, a);
    const Register other = compute(type, "and.pred", compute(type, "not.pred", condition), b);
    return compute(type, "or.pred", chosen, other);
  }

  Register cast(Scalar to, Scalar from, Register value) {
    if (from == Scalar::BF16) {
      return compute(to, "shl.b32", compute(to, "cvt.u32.u16", value), "16");
    }
    const Register converted =
        compute(to, fmt::format("cvt.rzi.{}.{}", number_type(to), number_type(from)), value);
    const Register is_number =
        compute(Scalar::Bool, fmt::format("setp.num.{}", number_type(from)), value, value);
    return compute(to, typed("selp", to), converted, "0", is_number);
  }

  // PTX takes shift counts, and gives bit counts, in 32 bits whatever the type.
  Register bit_operation(const Inst& inst) {
    const Scalar type = inst.type.scalar;
    const bool is_long = size_of(type) == 8;
    const auto count = [&] { return is_long ? compute(Scalar::U32, "cvt.u32.u64", x_[1]) : x_[1]; };
    switch (inst.op) {
      case Op::Shl: return compute(type, typed("shl", type), x_[0], count());
      case Op::Shr: return compute(type, fmt::format("shr.{}", number_type(type)), x_[0], count());
      case Op::Rotl: {
        if (!is_long) return compute(type, "shf.l.wrap.b32", x_[0], x_[0], x_[1]);
        const Register left = count();
        const Register high = compute(type, "shl.b64", x_[0], left);
        const Register low =
            compute(type, "shr.u64", x_[0], compute(Scalar::U32, "sub.u32", "64", left));
        return compute(type, "or.b64", high, low);
      }
      case Op::Popcount:
      case Op::Clz: {
        const Register bits =
            compute(Scalar::U32, typed(inst.op == Op::Clz ? "clz" : "popc", type), x_[0]);
        return is_long ? compute(type, "cvt.u64.u32", bits) : bits;
      }
      default: illegal(inst);
    }
  }

  std::string address(const Inst& inst) {
    const Memory& memory = function_.memory(inst);
    const Register base = bases_[inst.access().memory];
    const std::uint32_t size = size_of(memory.type.element);
    if (memory.space == Space::Shared) {
      return fmt::format("[{}]", name(compute(Scalar::U32, "mad.lo.u32", x_[0], size, base)));
    }
    // The assembler cannot move a constant out of a sum that may wrap. But the sum is in bounds, so
    // in a memory of at most 2^31 elements its other part is right when read as signed.
    constexpr std::uint64_t kMaxOffset = 1 << 20;
    const Inst& index = function_[function_.indices(inst)[0]];
    const auto offset =
        index.op == Op::Add ? function_.literal(function_.operands(index)[1]) : std::nullopt;
    if (!is_small_[inst.access().memory]) {
      return fmt::format("[{}]", name(compute(Scalar::U64, "mad.wide.u32", x_[0], size, base)));
    }
    const bool splits = offset && offset->bits < kMaxOffset;
    const Register rest = splits ? registers_[function_.operands(index)[0]] : x_[0];
    return fmt::format("[{}+{}]", name(compute(Scalar::U64, "mad.wide.s32", rest, size, base)),
                       splits ? offset->bits * size : 0);
  }

  // An access moves at most four registers, so a wider vector of small elements goes as words.
  static Type carrier_of(Type type) {
    if (type.scalar == Scalar::Bool) return Scalar::U8;
    return type.width <= 4 ? type : Type(Scalar::U32, type.width * size_of(type.scalar) / 4);
  }

  static std::string carrier_suffix(Type type) {
    const std::string bits = fmt::format("b{}", bits_of(type.scalar));
    return type.is_scalar() ? bits : fmt::format("v{}.{}", type.width, bits);
  }

  static std::string list(Register first, Type type) {
    if (type.is_scalar()) return name(first);
    std::string text;
    for (std::uint32_t k = 0; k < type.width; ++k) text += (k == 0 ? "{" : ", ") + name(first[k]);
    return text + "}";
  }

  Register load(const Inst& inst) {
    const Space space = function_.memory(inst).space;
    // The assembler takes read-only loads of one address to be the same even under different
    // guards. So a guarded load is an ordinary one, into registers that already have a value.
    const bool is_read_only =
        space == Space::Buffer && !usage_[inst.access().memory].written && guard_.empty();
    const Type carrier = carrier_of(inst.type);
    const Register loaded = fresh(carrier);
    for (std::uint32_t k = 0; k < carrier.width && !guard_.empty(); ++k) {
      line(typed("mov", carrier.scalar), loaded[k], "0");
    }
    line(fmt::format("{}ld.{}{}.{}", guard_, state_space(space), is_read_only ? ".nc" : "",
                     carrier_suffix(carrier)),
         list(loaded, carrier), address(inst));
    if (carrier == inst.type) return loaded;
    if (inst.type == Scalar::Bool) return compute(Scalar::Bool, "setp.ne.u16", loaded, "0");

    const Register vector = fresh(inst.type);
    const std::uint32_t per_word = inst.type.width / carrier.width;
    for (std::uint32_t k = 0; k < inst.type.width; ++k) {
      const std::uint32_t shift = k % per_word * bits_of(inst.type.scalar);
      line("cvt.u16.u32", vector[k], compute(Scalar::U32, "shr.u32", loaded[k / per_word], shift));
    }
    return vector;
  }

  void store(const Inst& inst) {
    const Type type = function_.accessed_type(inst);
    const Type carrier = carrier_of(type);
    Register value = x_[1];
    if (type == Scalar::Bool) {
      value = compute(Scalar::U8, "selp.b16", "1", "0", value);
    } else if (carrier != type) {
      value = pack_words(value, type, carrier);
    }
    line(fmt::format("{}st.{}.{}", guard_, state_space(function_.memory(inst).space),
                     carrier_suffix(carrier)),
         address(inst), list(value, carrier));
  }

  Register pack_words(Register vector, Type type, Type carrier) {
    const Register words = fresh(carrier);
    const std::uint32_t per_word = type.width / carrier.width;
    const std::uint32_t bits = bits_of(type.scalar);
    for (std::uint32_t k = 0; k < type.width; ++k) {
      const Register word = words[k / per_word];
      if (k % per_word == 0) {
        line("cvt.u32.u16", word, vector[k]);
      } else {
        line("bfi.b32", word, compute(Scalar::U32, "cvt.u32.u16", vector[k]), word,
             std::uint64_t{k % per_word} * bits, bits);
      }
    }
    return words;
  }

  Register atomic(ValueId id, const Inst& inst) {
    const Scalar type = function_.memory(inst).type.element;
    const std::string opcode =
        fmt::format("{}.{}.{}", atomic_prefix(inst.op, inst.access()),
                    state_space(function_.memory(inst).space), atomic_suffix(inst.op, type));
    const std::string at = address(inst);
    const auto combiner = combiner_of_atomic(inst.op);
    if (combiner && size_of(type) == 8 && function_.memory(inst).space == Space::Shared) {
      return exchange_loop(id, inst, *combiner, at);
    }
    if (inst.op == Op::AtomicLoad) return compute(type, opcode, at);
    if (inst.op != Op::AtomicStore) {
      return compute(type, opcode, at, std::span<const Register>(x_).subspan(1));
    }
    line(opcode, at, x_[1]);
    return {};
  }

  // The hardware has no such update in shared memory. The assembler would write this loop itself,
  // but at the start of another loop it then forgets to bring the lanes together again.
  Register exchange_loop(ValueId id, const Inst& inst, Op combiner, const std::string& at) {
    const Scalar type = inst.type.scalar;
    const Register seen = compute(type, "ld.relaxed.cta.shared.b64", at);
    place("loop", id);
    const Register expected = copy(type, seen);
    const Register desired = compute(type, *opcode(combiner, type, type), expected, x_[1]);
    line(atomic_prefix(inst.op, inst.access()) + ".shared.cas.b64", seen, at, expected, desired);
    const Register lost = compute(Scalar::Bool, "setp.ne.b64", seen, expected);
    line(fmt::format("@{} bra", name(lost)), label("loop", id));
    return seen;
  }

  Register subgroup(const Inst& inst) {
    if (inst.op == Op::Ballot)
      return compute(Scalar::U32, "vote.sync.ballot.b32", x_[0], kAllLanes);
    return compute(Scalar::U32, inst.op == Op::Shuffle ? "shfl.sync.idx.b32" : "shfl.sync.bfly.b32",
                   x_[0], x_[1], kSubgroupSize - 1, kAllLanes);
  }

  // Labels are named after the instruction that they follow, or precede in the case of `next`.
  static std::string label(std::string_view kind, ValueId id) {
    return fmt::format("${}{}", kind, index_of(id));
  }
  void place(std::string_view kind, ValueId id) { put(label(kind, id) + ":\n"); }
  void jump_unless(Register condition, ValueId end) {
    line(fmt::format("@!{} bra", name(condition)), label("after", end));
  }

  // One lane of each workgroup adds to a counter, the first one so much that the top bit flips when
  // the last arrives. The counter is then ready for the next barrier.
  void meet_other_workgroups(ValueId id) {
    constexpr Scalar kU32 = Scalar::U32;
    line("bar.sync", "0");
    jump_unless(compute(Scalar::Bool, "setp.eq.u32", builtin(Builtin::LocalIndex), "0"), id);
    Register count = builtin(Builtin::GroupCountX);
    Register ids = builtin(Builtin::GroupIdX);
    for (const std::uint32_t axis : {1U, 2U}) {
      count = compute(kU32, "mul.lo.u32", count, builtin(along(Builtin::GroupCountX, axis)));
      ids = compute(kU32, "or.b32", ids, builtin(along(Builtin::GroupIdX, axis)));
    }
    const Register is_first = compute(Scalar::Bool, "setp.eq.u32", ids, "0");
    const Register remainder = compute(kU32, "sub.u32", "0x80000001", count);
    const Register share = compute(kU32, "selp.b32", remainder, "1", is_first);
    const Register before = compute(kU32, "atom.release.gpu.global.add.u32", "[arrivals]", share);
    place("loop", id);
    const Register now = compute(kU32, "ld.acquire.gpu.global.u32", "[arrivals]");
    const Register changed = compute(kU32, "xor.b32", before, now);
    line(fmt::format("@{} bra", name(compute(Scalar::Bool, "setp.ge.s32", changed, "0"))),
         label("loop", id));
    place("after", id);
  }

  // A short If needs no branch: its accesses and Sets take the condition, and the rest always runs.
  // The assembler then shares addresses, and overlaps loads, from one such If to the next.
  bool can_predicate(ValueId id) const {
    constexpr std::uint32_t kLongest = 32;
    const std::uint32_t end = index_of(partners_[id]);
    if (function_[partners_[id]].op != Op::End || end - index_of(id) > kLongest) return false;
    const auto first = function_.body.begin();
    return std::all_of(first + index_of(id) + 1, first + end, [](const Inst& inst) {
      const bool is_slow = inst.op == Op::Div || inst.op == Op::Rem || inst.op == Op::Sqrt;
      const Effect effect = info(inst.op).effect;
      return (effect == Effect::None && !is_slow) || effect == Effect::Variable ||
             effect == Effect::Read || effect == Effect::Write;
    });
  }

  void control(ValueId id, const Inst& inst) {
    switch (inst.op) {
      case Op::If:
        if (!can_predicate(id)) return jump_unless(x_[0], partners_[id]);
        guard_ = fmt::format("@{} ", name(x_[0]));
        return;
      case Op::Else: line("bra", label("after", partners_[id])); return place("after", id);
      case Op::For:
      case Op::Loop: return open_loop(id, inst);
      case Op::End:
        if (!guard_.empty()) return guard_.clear();
        if (is_loop(function_[partners_[id]].op)) close_loop(id);
        return place("after", id);
      case Op::Break: return line("bra", label("after", partners_[loops_.back()]));
      case Op::Continue: return line("bra", label("next", partners_[loops_.back()]));
      case Op::Return: return line("ret");
      default: illegal(inst);
    }
  }

  void open_loop(ValueId id, const Inst& inst) {
    const Scalar type = inst.type.scalar;
    loops_.push_back(id);
    if (inst.op == Op::For) registers_[id] = copy(type, x_[0]);
    place("loop", id);
    if (inst.op == Op::For) {
      jump_unless(compute(Scalar::Bool, *opcode(Op::Lt, Scalar::Bool, type), registers_[id], x_[1]),
                  partners_[id]);
    }
  }

  void close_loop(ValueId end) {
    const ValueId loop = partners_[end];
    place("next", end);
    if (function_[loop].op == Op::For) {
      const Scalar type = function_[loop].type.scalar;
      line(*opcode(Op::Add, type, type), registers_[loop], registers_[loop], "1");
    }
    line("bra", label("loop", loop));
    loops_.pop_back();
  }

  const Kernel& kernel_;
  const Function& function_;
  Table<ValueId, ValueId> partners_;
  Table<MemoryId, Usage> usage_;
  Table<ValueId, Register> registers_;
  Table<MemoryId, Register> bases_;
  Table<MemoryId, bool> is_small_;  // Known to have at most kMaxSignedCount elements.
  std::array<std::uint32_t, kRegisterTypes.size()> counts_{};
  std::vector<Register> x_;  // The operands of the instruction being printed.
  std::vector<ValueId> loops_;
  std::string guard_;  // The prefix of an effect, inside an If that has no branch.
  std::string code_;
};

}  // namespace

// The prefix keeps users' names apart from PTX's own words.
std::string entry_name(const Kernel& kernel) { return "vyre_" + kernel.name; }

std::uint32_t shared_bytes(const Kernel& kernel) {
  std::uint32_t bytes = 0;
  for (const Memory& memory : kernel.function.memories) {
    if (memory.space == Space::Shared) bytes += array_bytes(memory);
  }
  return bytes;
}

std::string emit(const Program& program) {
  std::string text = fmt::format(
      ".version 7.1\n.target sm_80\n.address_size 64\n\n"
      ".extern .shared .align {} .b8 shared_arrays[];\n",
      kArrayAlignment);
  if (std::any_of(program.kernels.begin(), program.kernels.end(),
                  [](const Kernel& kernel) { return kernel.function.contains(Op::GridBarrier); })) {
    text += ".global .u32 arrivals;\n";
  }
  for (const Kernel& kernel : program.kernels) KernelPrinter(kernel).print(text);
  return text;
}

}  // namespace vyre::ptx
