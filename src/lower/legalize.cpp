#include "lower/legalize.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "ir/names.h"
#include "lower/dead_code.h"
#include "lower/legal_arithmetic.h"
#include "lower/legal_memory.h"
#include "lower/spill_shared.h"

namespace vyre {
namespace {

// Gives each way of failing a word of the status buffer.
class FaultTable {
 public:
  explicit FaultTable(Program& program) : program_(program) {}

  std::uint32_t word_for(Fault::Kind kind, const std::string& subject, const Origin& at) {
    const auto [entry, is_new] =
        words_.try_emplace({kind, subject, at.file, at.line, at.column}, program_.faults.size());
    if (is_new) program_.faults.push_back({kind, subject, at});
    return entry->second;
  }

 private:
  using Key = std::tuple<Fault::Kind, std::string, FileId, std::uint32_t, std::uint32_t>;

  Program& program_;
  std::map<Key, std::uint32_t> words_;
};

class Legalizer {
 public:
  Legalizer(Program& program, const OpRegistry& ops, const Target& target)
      : program_(program),
        ops_(ops),
        target_(target),
        names_(program),
        status_name_(names_.take("status")),
        faults_(program) {}

  void run() {
    const Table<KernelId, Kernel> kernels = std::exchange(program_.kernels, {});
    Table<KernelId, bool> is_named(kernels.size(), false);
    // A fault names a buffer, so a kernel that can fail is made once for each set of buffers.
    std::map<std::pair<KernelId, std::vector<BufferId>>, KernelId> made;
    for_each_step(program_.steps, [&](Step& step) {
      auto* launch = std::get_if<Launch>(&step.action);
      if (launch == nullptr) return;
      const Kernel& kernel = kernels[launch->kernel];
      const auto [entry, is_new] = made.try_emplace(
          {launch->kernel, can_fail(kernel.function) ? launch->buffers : std::vector<BufferId>()});
      if (is_new) {
        entry->second = program_.kernels.add(
            {is_named[launch->kernel] ? names_.take(kernel.name) : kernel.name, kernel.workgroup,
             legal_function(kernel, launch->buffers), kernel.origin});
        is_named[launch->kernel] = true;
      }
      launch->kernel = entry->second;
    });
    if (!program_.faults.empty()) add_status_buffer();
  }

 private:
  Function legal_function(const Kernel& kernel, const std::vector<BufferId>& buffers) {
    const Function source = legal_accesses(kernel, buffers);
    return rewrite(source.contains(Effect::Library) ? expand_math(source, ops_) : source,
                   [&](Builder&, const Inst& inst, Vals operands) {
                     return legalize_arithmetic(inst, operands, target_);
                   });
  }

  Function legal_accesses(const Kernel& kernel, const std::vector<BufferId>& buffers) {
    const Function& source = kernel.function;
    Builder b(source);
    // Its length is known only once every kernel is done.
    const std::optional<Array> status =
        can_fail(source) ? std::optional(b.buffer(status_name_, {Scalar::U32, {0}}).in_bounds())
                         : std::nullopt;
    const auto report = [&](Fault::Kind kind, const std::string& subject) {
      status->store({faults_.word_for(kind, subject, b.origin)}, 1);
    };
    const ReportFault report_access = [&](Fault::Kind kind, MemoryId id) {
      const bool is_buffer = source.memories[id].space == Space::Buffer;
      report(kind,
             is_buffer ? program_.buffers[buffers[index_of(id)]].name : source.memories[id].name);
    };

    b.origin = kernel.origin;
    fill_arrays(b, kernel.lanes());
    Rewriter rewriter(source, b);
    for (const ValueId id : source.body.ids()) {
      const Inst& inst = source[id];
      b.origin = inst.origin;
      if (accesses_memory(inst.op)) {
        rewriter.replace(id,
                         legalize_access(b, inst, rewriter.operands(inst), target_, report_access));
      } else if (inst.op == Op::Assert) {
        b.when(!rewriter.operands(inst)[0],
               [&] { report(Fault::Kind::Assert, source.texts[inst.immediate]); });
      } else if (inst.op != Op::Print) {
        rewriter.copy(id);
      }
    }
    return b.finish();
  }

  void add_status_buffer() {
    const TensorType type = {Scalar::U32, {program_.faults.size()}};
    program_.status = program_.buffers.add({.name = status_name_, .type = type});
    for_each_step(program_.steps, [&](Step& step) {
      auto* launch = std::get_if<Launch>(&step.action);
      if (launch == nullptr) return;
      Function& function = program_.kernels[launch->kernel].function;
      if (function.buffer_count() == launch->buffers.size()) return;
      function.memories[static_cast<MemoryId>(launch->buffers.size())].type = type;
      launch->buffers.push_back(*program_.status);
    });
  }

  Program& program_;
  const OpRegistry& ops_;
  const Target& target_;
  FreshNames names_;
  std::string status_name_;
  FaultTable faults_;
};

}  // namespace

void legalize(Program& program, const OpRegistry& ops, const Target& target) {
  Legalizer(program, ops, target).run();
  spill_shared_arrays(program, target.shared_bytes);
}

}  // namespace vyre
