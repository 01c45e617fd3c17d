#include "ir/specialize.h"

#include "ir/rewriter.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

class Specializer {
 public:
  explicit Specializer(DimValues values) : values_(std::move(values)) {}

  void fix(Dim& dim) const { dim = dim.substitute(values_); }

  void fix(std::span<Dim> dims) const {
    for (Dim& dim : dims) fix(dim);
  }

  void fix(Buffer& buffer) const {
    fix(buffer.type.shape);
    if (!buffer.range) return;
    fix(buffer.range->begin);
    fix(buffer.range->end);
  }

  void fix(Function& function) const {
    for (Memory& memory : function.memories) fix(memory.type.shape);
    if (function.dims.empty()) return;
    fix(function.dims);
    // Copying turns the words that are now known into constants, and merges equal ones.
    function = rewrite(function, [](Builder&, const Inst&, Vals) { return std::nullopt; });
  }

  void fix(Call& call) const {
    for (Operand& operand : call.operands) {
      auto* dim = std::get_if<Dim>(&operand);
      if (dim == nullptr) continue;
      fix(*dim);
      if (dim->constant()) operand = Literal{Scalar::U32, dim->evaluate({})};
    }
    for (Attribute& attribute : call.attributes) {
      if (auto* shape = std::get_if<Shape>(&attribute.value)) fix(*shape);
    }
  }

  void fix(Steps& steps) const {
    Steps kept;
    for (Step& step : steps) {
      auto* branch = std::get_if<Branch>(&step.action);
      if (branch != nullptr) {
        if (Steps* taken = decide(*branch)) {
          fix(*taken);
          std::move(taken->begin(), taken->end(), std::back_inserter(kept));
          continue;
        }
      }
      fix(step);
      kept.push_back(std::move(step));
    }
    steps = std::move(kept);
  }

 private:
  Steps* decide(Branch& branch) const {
    fix(branch.left);
    fix(branch.right);
    const auto difference = (branch.left - branch.right).constant();
    if (!difference) return nullptr;
    return *difference < 0 ? &branch.if_less : &branch.otherwise;
  }

  void fix(Step& step) const {
    std::visit(Overloaded{[&](Call& call) { fix(call); },
                          [&](Group& group) {
                            fix(group.domain);
                            fix(group.body);
                          },
                          [&](Launch& launch) { fix(launch.size); },
                          [&](Repeat& repeat) {
                            fix(repeat.count);
                            fix(repeat.body);
                          },
                          [&](Branch& branch) {
                            fix(branch.if_less);
                            fix(branch.otherwise);
                          },
                          [](Swap&) {}},
               step.action);
  }

  DimValues values_;
};

}  // namespace

void specialize(Program& program, const DimValues& values) {
  DimValues fixed;
  std::erase_if(program.dimensions, [&](const Dimension& dimension) {
    const auto found = values.find(dimension.name);
    if (dimension.length || found == values.end()) return false;
    fixed.insert(*found);
    return true;
  });
  if (fixed.empty()) return;

  const Specializer specializer(std::move(fixed));
  for (Buffer& buffer : program.buffers) specializer.fix(buffer);
  for (Kernel& kernel : program.kernels) specializer.fix(kernel.function);
  specializer.fix(program.steps);
}

}  // namespace vyre
