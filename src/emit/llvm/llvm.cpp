// The function for a kernel is a loop over workgroups around a loop over gangs. Barriers split the
// inner loop: each gang runs to its next barrier and notes which, and the loop goes round again,
// resuming each gang there, until all have ended. That serves barriers in any uniform control flow.
//
// Scratch memory holds the shared arrays, then frames: local arrays and values that outlive a
// barrier. With barriers each gang has a frame; without, all use one in turn.
#include "emit/llvm/llvm.h"

#include <cctype>

#include "emit/llvm/gang_body.h"
#include "support/error.h"

namespace vyre::llvm {
namespace {

constexpr std::uint32_t kGridWords = 3;
constexpr std::int64_t kEnded = -1;  // The state of a gang; otherwise the barrier that it waits at.

// Hands out offsets in a block of memory.
class Arena {
 public:
  std::int64_t take(std::uint64_t bytes) {
    const std::uint64_t alignment = bytes < Bytes::kAlignment ? 8 : Bytes::kAlignment;
    const std::uint64_t offset = (size_ + alignment - 1) / alignment * alignment;
    size_ = offset + bytes;
    return static_cast<std::int64_t>(offset);
  }
  std::int64_t size() const { return Arena(*this).take(Bytes::kAlignment); }

 private:
  std::uint64_t size_ = 0;
};

std::optional<std::uint64_t> constant_count(const TensorType& type) {
  return element_count(type.shape).constant();
}

class KernelEmitter {
 public:
  KernelEmitter(const Kernel& kernel, const DeviceProfile& profile,
                std::set<std::string>& declarations)
      : kernel_(kernel),
        function_(kernel.function),
        profile_(profile),
        plan_(plan_gangs(kernel)),
        out_(declarations),
        memory_(out_),
        gangs_(gang_count(kernel)),
        is_split_(gangs_ > 1 && function_.contains(Op::Barrier)) {}

  std::string body() {
    load_arguments();
    counted_loop("workgroup", argument(kI32, "x_begin"), argument(kI32, "x_end"),
                 [&](const Value& x) { workgroup(x); });
    if (memory_.needs_fence()) out_.emit(kVoid, "fence seq_cst");
    out_.terminate("ret void");
    // The size of a frame is known only now.
    return fmt::format("  %frame_bytes = add i64 0, {}\n{}", frame_.size(), out_.finish());
  }

  std::uint64_t scratch_bytes() const {
    return static_cast<std::uint64_t>(shared_.size() + frame_.size() * (is_split_ ? gangs_ : 1));
  }

 private:
  static Value argument(ValueType type, std::string_view name) {
    return {type, fmt::format("%{}", name)};
  }

  Value at(const Value& address, std::int64_t offset) {
    return out_.offset(address, kI8, constant(kI64, offset));
  }

  Value element(std::string_view array, ValueType type, std::uint64_t index) {
    const Value position = constant(kI64, static_cast<std::int64_t>(index));
    return out_.load(type, out_.offset(argument(kPointer, array), type, position), kInvariant);
  }

  // Runs `body` at least once.
  void counted_loop(std::string_view name, const Value& begin, const Value& end,
                    const std::function<void(const Value&)>& body) {
    const Cell counter = out_.stack_cell(kI32);
    const Label top = out_.label(name);
    out_.store(begin, counter);
    out_.start(top);
    const Value current = out_.load(counter);
    body(current);
    const Value next = out_.binary("add", current, 1);
    out_.store(next, counter);
    out_.jump_if(out_.compare("ult", next, end), top);
  }

  void load_arguments() {
    const Table<MemoryId, Usage> usage = function_.usage();
    for (const MemoryId id : function_.memories.ids()) {
      const Memory& memory = function_.memories[id];
      Placement placed{.element = memory.type.element, .count = constant_count(memory.type)};
      const std::uint64_t bytes = placed.count.value_or(0) * size_of(placed.element);
      if (memory.space == Space::Buffer) {
        placed.address = element("buffers", kPointer, index_of(id));
        placed.is_read_only = !usage[id].written;
        placed.is_contended = true;
        placed.exceeds_cache = bytes > profile_.cache_bytes / 2;
      } else if (memory.space == Space::Shared) {
        placed.address = at(argument(kPointer, "scratch"), shared_.take(bytes));
      } else {
        placed.is_per_lane = kernel_.lanes() > 1;
      }
      context_.memories.add(placed);
    }
    for (std::size_t word = 0; word < kGridWords + function_.dims.size(); ++word) {
      words_.push_back(element("words", kI32, word));
    }
  }

  void workgroup(const Value& x) {
    group_ = {x, argument(kI32, "y"), argument(kI32, "z")};
    const Value first = constant(kI32, 0);
    if (gangs_ == 1) {
      gang(first, nullptr);
    } else if (!is_split_) {
      counted_loop("gang", first, constant(kI32, gangs_),
                   [&](const Value& g) { gang(g, nullptr); });
    } else {
      const Cell any_waiting = out_.stack_cell(kI1);
      const Label round = out_.label("round");
      out_.store(constant(kI1, 0), any_waiting);
      out_.start(round);
      const Round state{.resumes = out_.load(any_waiting), .any_waiting = any_waiting};
      out_.store(constant(kI1, 0), any_waiting);
      counted_loop("gang", first, constant(kI32, gangs_), [&](const Value& g) { gang(g, &state); });
      out_.jump_if(out_.load(any_waiting), round);
    }
  }

  // One pass over the gangs of a kernel with barriers.
  struct Round {
    Value resumes;  // False in the first round.
    Cell any_waiting;
  };

  void gang(const Value& number, const Round* round) {
    Value frame = at(argument(kPointer, "scratch"), shared_.size());
    if (round != nullptr) {
      const Value wide = out_.convert("zext", number, kI64);
      frame = out_.offset(frame, kI8, out_.binary("mul", wide, argument(kI64, "frame_bytes")));
    }
    prepare_context(number, frame);
    context_.done = out_.label("done");
    if (round != nullptr) {
      resumable_body(*round, frame);
    } else {
      context_.barrier = [] {};
      emit_gang_body(out_, memory_, kernel_, plan_, context_);
      out_.start(context_.done);
    }
  }

  // Each gang keeps its own state, so that gangs which disagree, as a race can make them, still
  // resume only where they stopped.
  void resumable_body(const Round& round, const Value& frame) {
    const Cell state{at(frame, frame_.take(kI32.bytes())), kI32};
    const Label begin = out_.label("begin");
    const Label next = out_.label("next_gang");
    std::string cases;
    std::int64_t barriers = 0;
    std::vector<std::pair<Value, std::int64_t>> cells;
    context_.frame_cell = [&](ValueType type) {
      const Value address{kPointer, fmt::format("%kept{}", cells.size())};
      cells.emplace_back(address, frame_.take(type.bytes()));
      return Cell{address, type};
    };
    context_.barrier = [&] {
      const Label resume = out_.label("resume");
      cases += fmt::format(" i32 {}, label %{}", barriers, resume.name);
      out_.store(constant(kI32, barriers++), state);
      out_.store(constant(kI1, 1), round.any_waiting);
      out_.jump(next);
      out_.start(resume);
    };
    const std::string body = out_.divert([&] {
      out_.start(begin);
      emit_gang_body(out_, memory_, kernel_, plan_, context_);
    });

    for (const auto& [address, offset] : cells) {
      out_.append(fmt::format("  {} = getelementptr i8, {}, i64 {}\n", address.name, frame.typed(),
                              offset));
    }
    const Label dispatch = out_.label("dispatch");
    out_.branch(round.resumes, dispatch, begin);
    out_.start(dispatch);
    out_.terminate(
        fmt::format("switch {}, label %{} [{} ]", out_.load(state).typed(), next.name, cases));
    out_.append(body);
    out_.start(context_.done);
    out_.store(constant(kI32, kEnded), state);
    out_.start(next);
  }

  void prepare_context(const Value& gang, const Value& frame) {
    for (const MemoryId id : function_.memories.ids()) {
      if (function_.memories[id].space != Space::Local) continue;
      Placement& placed = context_.memories[id];
      if (placed.is_per_lane) *placed.count *= kGangLanes;
      placed.address = at(frame, frame_.take(*placed.count * size_of(placed.element)));
    }

    context_.mask = all_lanes();
    if (const std::uint32_t rest = kernel_.lanes() % kGangLanes; rest != 0) {
      const Value last = constant(kI32, (std::int64_t{1} << rest) - 1);
      context_.mask =
          gangs_ == 1 ? last : out_.select(out_.compare("eq", gang, gangs_ - 1), last, all_lanes());
    }

    for (const ValueId id : function_.body.ids()) {
      const Inst& inst = function_[id];
      if (!is_leaf(inst.op)) break;
      context_.leaves.add(inst.op == Op::Const ? constant(*function_.literal(id))
                          : inst.op == Op::Dim ? words_[kGridWords + inst.immediate]
                                               : builtin(id, gang));
    }
  }

  Value builtin(ValueId id, const Value& gang) {
    if (plan_[id].is_constant) return constant(kI32, 0);
    const Builtin which = function_[id].builtin();
    const std::uint32_t axis = axis_of(which);
    // A base is the value in the gang's first lane.
    Value index = out_.binary("mul", gang, kGangLanes);
    const PerLane lanes = counting();
    if (plan_[id].layout == Layout::Varying) index = GangValue{index, &lanes}.vector(out_);
    const auto local_id = [&] {
      const LocalIdRule rule = local_id_rule(kernel_, axis);
      const Value quotient = out_.binary("udiv", index, rule.divisor);
      return rule.modulus ? out_.binary("urem", quotient, *rule.modulus) : quotient;
    };
    switch (family_of(which)) {
      case Builtin::GlobalIdX: {
        const Value first = out_.binary("mul", group_[axis], kernel_.workgroup[axis]);
        const Value local = local_id();
        return out_.binary("add", out_.splat(first, local.type.lanes), local);
      }
      case Builtin::LocalIdX: return local_id();
      case Builtin::GroupIdX: return group_[axis];
      case Builtin::GroupCountX: return words_[axis];
      case Builtin::SubgroupId: return gang;
      default: return index;  // LocalIndex, and LaneId in a workgroup of one lane.
    }
  }

  const Kernel& kernel_;
  const Function& function_;
  const DeviceProfile& profile_;
  GangPlan plan_;
  Writer out_;
  MemoryEmitter memory_;
  std::uint32_t gangs_;
  bool is_split_;
  Arena shared_;
  Arena frame_;
  std::vector<Value> words_;
  std::array<Value, 3> group_;
  GangContext context_;
};

// A name from the user stays text: whatever is not a letter, digit or underscore is escaped.
std::string quoted(std::string_view name) {
  std::string text = "\"";
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = c == '_' || (byte < 128 && std::isalnum(byte) != 0);
    text += is_plain ? std::string(1, c) : fmt::format("\\{:02X}", byte);
  }
  return text + '"';
}

}  // namespace

Module emit(const Program& program, const DeviceProfile& profile) {
  std::vector<KernelId> all;
  for (const KernelId id : program.kernels.ids()) all.push_back(id);
  return emit(program, profile, all);
}

Module emit(const Program& program, const DeviceProfile& profile, std::span<const KernelId> only) {
  Module module;
  std::set<std::string> declarations;
  for (const KernelId id : only) {
    const Kernel& kernel = program.kernels[id];
    KernelEmitter emitter(kernel, profile, declarations);
    const std::string body = emitter.body();
    // The prefix keeps a kernel called memcpy or fmaf apart from the one that LLVM may call.
    const Entry entry{id, "vyre_" + kernel.name, emitter.scratch_bytes()};
    module.text += fmt::format(
        "; {} bytes of scratch\n"
        "define void @{}(ptr %buffers, ptr %words, ptr noalias align 64 %scratch, i32 %x_begin, "
        "i32 %x_end, i32 %y, i32 %z) #0 {{\n{}}}\n\n",
        entry.scratch_bytes, quoted(entry.symbol), body);
    module.entries.push_back(entry);
  }
  for (const std::string& declaration : declarations) module.text += declaration;
  module.text += "\nattributes #0 = { nounwind \"no-jump-tables\"=\"true\" }\n";
  module.text += kMetadata;
  return module;
}

}  // namespace vyre::llvm
