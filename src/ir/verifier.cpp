#include "ir/verifier.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/function_verifier.h"
#include "ir/launch_plan.h"
#include "ir/located.h"
#include "ir/names.h"
#include "ir/producers.h"
#include "ir/tail_mask.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

bool is_constant(std::span<const Dim> dims) {
  return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.constant(); });
}

class ProgramVerifier {
 public:
  ProgramVerifier(const Program& program, const OpRegistry& ops, bool lowered)
      : program_(program), ops_(ops), lowered_(lowered) {}

  void run() {
    check_regions();
    for (const Dimension& dimension : program_.dimensions) check_dimension(dimension);
    for (const Buffer& buffer : program_.buffers) at(buffer.origin, [&] { check_buffer(buffer); });
    for (const Kernel& kernel : program_.kernels) at(kernel.origin, [&] { check_kernel(kernel); });
    check_faults();
    check_steps(program_.steps, 0);
  }

 private:
  using Lengths = std::set<const Dimension*>;

  struct KernelFacts {
    Table<MemoryId, Usage> usage;
    Lengths lengths;  // Those that its types and parameter words depend on.
    // For each set of axes with a tail, whether the masked kernel has been verified.
    std::array<bool, 8> masks_checked{};
  };

  template <typename Check>
  void at(const Origin& origin, const Check& check) {
    verify_origin(program_, origin);
    lengths_in_use_.clear();
    located(program_, origin, check);
  }

  void check_regions() const {
    if (program_.regions.empty() || program_.files.empty()) {
      throw bad_input("the Program has no root Region or no main file");
    }
    Table<RegionId, std::uint32_t> depths(program_.regions.size());
    for (const RegionId id : program_.regions.ids()) {
      const RegionId parent = program_.regions[id].parent;
      if (parent != RegionId::Root && parent >= id) {
        throw bad_input("a Region comes before its parent");
      }
      if (id != RegionId::Root) depths[id] = depths[parent] + 1;
      if (depths[id] > kMaxRegionDepth) {
        throw bad_input("Regions nest more than {} deep", kMaxRegionDepth);
      }
    }
  }

  void declare(const std::string& name, std::string_view what) {
    if (!is_identifier(name)) throw bad_input("the name of a {} is not an identifier", what);
    if (!names_.insert(name).second) throw bad_input("the name '{}' is declared twice", name);
  }

  void check_dimension(const Dimension& dimension) {
    declare(dimension.name, "dimension");
    dimensions_.emplace(dimension.name, &dimension);
    if (!dimension.length) return;
    const Buffer& length = buffer(*dimension.length);
    if (length.role == Role::In && length.type == TensorType{Scalar::U32}) return;
    if (length.role != Role::Temp || length.type != TensorType{Scalar::U32} ||
        !length_of_.emplace(*dimension.length, &dimension).second) {
      throw bad_input("the length '{}' needs a u32 temp of its own", dimension.name);
    }
  }

  void check_symbols(const Dim& dim) {
    if (dim.constant()) return;
    std::set<std::string> symbols;
    dim.collect_symbols(symbols);
    for (const std::string& symbol : symbols) {
      const auto found = dimensions_.find(symbol);
      if (found == dimensions_.end()) {
        throw bad_input("'{}' is not a dimension", is_identifier(symbol) ? symbol : "?");
      }
      if (run_decides(program_, *found->second)) lengths_in_use_.insert(found->second);
    }
  }

  // A Dim whose value must be a u32.
  void check_size(const Dim& dim) {
    check_symbols(dim);
    if (dim.constant()) dim.evaluate({});
  }

  void check_shape(const Shape& shape) {
    if (shape.size() > kMaxRank) {
      throw bad_input("a shape has {} axes, and the limit is {}", shape.size(), kMaxRank);
    }
    for (const Dim& extent : shape) check_size(extent);
  }

  void check_type(const TensorType& type, const std::string& name) {
    verify_scalar(type.element);
    check_shape(type.shape);
    if (is_constant(type.shape)) {
      shape_of({.name = name, .type = type}, {});
    } else {
      element_count(type.shape);  // Throws if later passes could not work with it.
    }
  }

  void check_buffer(const Buffer& buffer) {
    declare(buffer.name, "buffer");
    if (buffer.role > Role::Const) throw bad_input("'{}' has no known role", buffer.name);
    check_type(buffer.type, buffer.name);
    if (is_input(buffer.role) && !lengths_in_use_.empty()) {
      throw bad_input("the run cannot decide the length of the input '{}'", buffer.name)
          .with_remedy("name the dimension, and it is taken from the input's shape");
    }
    const bool has_data = buffer.role == Role::Const;
    if (has_data && !is_constant(buffer.type.shape)) {
      throw bad_input("the constant '{}' needs a constant shape", buffer.name);
    }
    if (buffer.data.size() != (has_data ? byte_size(buffer, {}) : 0)) {
      throw bad_input("'{}' has {} bytes of data, which does not suit '{} {}'", buffer.name,
                      buffer.data.size(), name_of(buffer.role), to_string(buffer.type));
    }
    if (!buffer.range) return;
    if (!is_output(buffer.role) || buffer.type.shape.empty()) {
      throw bad_input("'{}' cannot have a range, as it is not an output with an axis", buffer.name);
    }
    const std::array<Dim, 2> ends = {buffer.range->begin, buffer.range->end};
    for (const Dim& end : ends) check_size(end);
    if (is_constant(ends) && is_constant(buffer.type.shape)) output_layout(buffer, {});
  }

  void check_function(const Function& function, const Group* group) {
    for (const Memory& memory : function.memories) {
      check_type(memory.type, is_identifier(memory.name) ? memory.name : "?");
    }
    for (const Dim& dim : function.dims) check_symbols(dim);
    verify_function(program_, function, group, lowered_);
  }

  void check_kernel(const Kernel& kernel) {
    declare(kernel.name, "kernel");
    const auto [x, y, z] = kernel.workgroup;
    if (std::max({x, y, z}) > kMaxWorkgroupLanes || kernel.lanes() == 0 ||
        kernel.lanes() > kMaxWorkgroupLanes) {
      throw bad_input("a workgroup has 1 to {} lanes, but that of '{}' is {} by {} by {}",
                      kMaxWorkgroupLanes, kernel.name, x, y, z);
    }
    check_function(kernel.function, nullptr);
    if (kernel.lanes() % kSubgroupSize != 0 && kernel.function.contains(Effect::Subgroup)) {
      throw bad_input(
          "'{}' has subgroup ops, so its workgroup needs a multiple of {} lanes, not {}",
          kernel.name, kSubgroupSize, kernel.lanes());
    }
    if (!lowered_) verify_uniformity(program_, kernel);
    kernels_.add({kernel.function.usage(), lengths_in_use_});
  }

  void check_faults() const {
    if (!lowered_ && (program_.status || !program_.faults.empty())) {
      throw bad_input("only a legalised Program has a status buffer");
    }
    for (const Fault& fault : program_.faults) verify_origin(program_, fault.origin);
    if (program_.faults.empty()) return;
    if (!program_.status || buffer(*program_.status).type.element != Scalar::U32 ||
        byte_size(buffer(*program_.status), {}) < program_.faults.size() * sizeof(std::uint32_t)) {
      throw bad_input("the status buffer needs a u32 for each fault");
    }
  }

  const Buffer& buffer(BufferId id) const {
    if (!program_.buffers.contains(id)) throw bad_input("there is no buffer {}", index_of(id));
    return program_.buffers[id];
  }

  // A buffer that a step uses.
  const Buffer& use(BufferId id) {
    for (const Dim& extent : buffer(id).type.shape) {
      if (!length_of_.empty()) check_symbols(extent);
    }
    return buffer(id);
  }

  void check_written(BufferId id, bool by_launch = false) const {
    const Buffer& written = buffer(id);
    if (!is_writable(written.role)) {
      throw bad_input("'{}' is declared '{}', so it cannot be written", written.name,
                      name_of(written.role))
          .with_remedy("declare it 'inout', or write to another buffer");
    }
    if (!by_launch && length_of_.contains(id)) {
      throw bad_input("only a kernel can decide the length '{}'", length_of_.at(id)->name);
    }
  }

  void check_steps(const Steps& steps, std::uint32_t depth) {
    if (depth > kMaxStepDepth) throw bad_input("steps nest more than {} deep", kMaxStepDepth);
    for (const Step& step : steps) {
      at(step.origin, [&] {
        std::visit(
            Overloaded{[&](const Call& call) { check_call(call); },
                       [&](const Group& group) { check_group(group); },
                       [&](const Launch& launch) { check_launch(launch, step.origin, depth); },
                       [&](const Repeat& repeat) { check_repeat(repeat, depth); },
                       [&](const Branch& branch) { check_branch(branch, depth); },
                       [&](const Swap& swap) { check_swap(swap); }},
            step.action);
        note_lengths_in_use(step.origin);
      });
    }
  }

  void note_lengths_in_use(const Origin& origin) {
    for (const Dimension* length : lengths_in_use_) first_uses_.try_emplace(length, origin);
    lengths_in_use_.clear();
  }

  void check_call(const Call& call) {
    const OpDef* op = ops_.find(call.op);
    if (op == nullptr) {
      throw bad_input("there is no op '{}'", is_identifier(call.op) ? call.op : "?");
    }
    if (call.operands.size() != op->operands.size()) {
      throw bad_input("'{}' takes {} operand{}, not {}", op->name, op->operands.size(),
                      op->operands.size() == 1 ? "" : "s", call.operands.size());
    }
    std::vector<TensorType> types;
    for (const Operand& operand : call.operands) {
      std::visit(Overloaded{[&](BufferId id) { use(id); },
                            [](const Literal& value) { verify_literal(value); },
                            [&](const Dim& dim) { check_size(dim); }},
                 operand);
      types.push_back(program_.type_of(operand));
    }
    check_attributes(*op, call.attributes);
    const TensorType type = op->infer(types, call.attributes);
    const Buffer& result = use(call.result);
    if (type != result.type) {
      throw bad_input("'{}' gives {}, but '{}' is {}", op->name, to_string(type), result.name,
                      to_string(result.type));
    }
    check_written(call.result);
  }

  void check_attributes(const OpDef& op, const std::vector<Attribute>& attributes) {
    const auto fits = [](const Attribute& given, const AttributeSpec& spec) {
      return given.name == spec.name && given.value.index() == spec.fallback.index();
    };
    if (!std::equal(attributes.begin(), attributes.end(), op.attributes.begin(),
                    op.attributes.end(), fits)) {
      throw bad_input("the attributes of '{}' are not those that it declares", op.name);
    }
    for (const Attribute& attribute : attributes) {
      if (const auto* type = std::get_if<Scalar>(&attribute.value)) verify_scalar(*type);
      const auto* shape = std::get_if<Shape>(&attribute.value);
      if (shape == nullptr) continue;
      // The op gives the numbers their meaning: they may be axes counted from the end.
      for (const Dim& dim : *shape) check_symbols(dim);
    }
  }

  void check_bindings(const Function& function, const std::vector<BufferId>& buffers,
                      const Table<MemoryId, Usage>& usage, bool by_launch) const {
    const auto is_buffer = [&](std::size_t position) {
      return position < function.memories.size() &&
             function.memories[static_cast<MemoryId>(position)].space == Space::Buffer;
    };
    if (is_buffer(buffers.size()) || (!buffers.empty() && !is_buffer(buffers.size() - 1))) {
      throw bad_input("the step binds {} buffers, but needs {}", buffers.size(),
                      function.buffer_count());
    }
    std::set<BufferId> seen;
    for (const MemoryId id : IdRange<MemoryId>(buffers.size())) {
      const BufferId bound = buffers[index_of(id)];
      const Memory& memory = function.memories[id];
      if (buffer(bound).type != memory.type) {
        throw bad_input("'{}' is {}, but is bound to '{}', which is {}", buffer(bound).name,
                        to_string(buffer(bound).type), memory.name, to_string(memory.type));
      }
      if (!seen.insert(bound).second) {
        throw bad_input("'{}' is bound twice in one step", buffer(bound).name)
            .with_remedy("pass it once, or copy it first");
      }
      if (usage[id].written) {
        located(program_, is_writable(buffer(bound).role) ? Origin{} : first_write(function, id),
                [&] { check_written(bound, by_launch); });
      }
    }
  }

  static Origin first_write(const Function& function, MemoryId memory) {
    return std::find_if(function.body.begin(), function.body.end(),
                        [&](const Inst& inst) {
                          return writes_memory(inst.op) && inst.access().memory == memory;
                        })
        ->origin;
  }

  void check_group(const Group& group) {
    check_shape(group.domain);
    if (group.reduced_axis && *group.reduced_axis >= group.domain.size()) {
      throw bad_input("the reduced axis {} is not an axis of {}", *group.reduced_axis,
                      to_string(group.domain));
    }
    check_function(group.body, &group);
    check_bindings(group.body, group.buffers, group.body.usage(), false);
  }

  void check_launch(const Launch& launch, const Origin& origin, std::uint32_t depth) {
    if (!program_.kernels.contains(launch.kernel)) {
      throw bad_input("there is no kernel {}", index_of(launch.kernel));
    }
    const KernelFacts& facts = kernels_[launch.kernel];
    check_bindings(program_.kernels[launch.kernel].function, launch.buffers, facts.usage, true);
    for (const Dim& size : launch.size) check_size(size);
    switch (launch.kind) {
      case Launch::Kind::Inferred:
      case Launch::Kind::Over: check_over(launch, origin); break;
      case Launch::Kind::Grid: check_constant_grid(launch, launch.size); break;
      case Launch::Kind::Indirect: check_grid_buffer(use(launch.grid_buffer)); break;
      default: throw bad_input("a launch is of no known kind");
    }
    for (const MemoryId id : IdRange<MemoryId>(launch.buffers.size())) {
      const auto length = length_of_.find(launch.buffers[index_of(id)]);
      if (length == length_of_.end() || lowered_) continue;
      if (facts.usage[id].written) check_producer(launch, *length->second, depth);
    }
    lengths_in_use_.insert(facts.lengths.begin(), facts.lengths.end());
  }

  void check_constant_grid(const Launch& launch, const std::array<Dim, 3>& size) const {
    Extent3 grid{};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (size[axis].constant()) grid[axis] = size[axis].evaluate({});
    }
    check_grid(program_.kernels[launch.kernel], grid);
  }

  static void check_grid_buffer(const Buffer& grid) {
    if (grid.type.element == Scalar::U32 &&
        element_count(grid.type.shape).constant().value_or(0) >= 3) {
      return;
    }
    throw bad_input("an indirect launch reads its grid from three u32, but '{}' is {}", grid.name,
                    to_string(grid.type))
        .with_remedy("declare it as u32[3]");
  }

  // A masked load differs between lanes even where its address does not.
  void check_over(const Launch& launch, const Origin& origin) {
    const Kernel& kernel = program_.kernels[launch.kernel];
    const std::array<Dim, 3> lanes = lanes_of(program_, launch);
    std::array<Dim, 3> grid;
    std::size_t tails = 0;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      grid[axis] = ceil_div(lanes[axis], kernel.workgroup[axis]);
      if (!lanes[axis].is_multiple_of(kernel.workgroup[axis])) tails |= std::size_t{1} << axis;
    }
    check_constant_grid(launch, grid);
    if (std::exchange(kernels_[launch.kernel].masks_checked[tails], true)) return;
    if (lowered_ || !kernel.function.contains(Effect::Subgroup)) return;
    try {
      verify_uniformity(program_, {kernel.name, kernel.workgroup,
                                   mask_tail_lanes(kernel, lanes, false), kernel.origin});
    } catch (Error& error) {
      error.notes.resize(1);  // The rest of the chain leads into the mask, which has no source.
      error.notes.push_back({"the tail lanes of 'over' load 0, so a loaded value can differ",
                             program_.position_of(origin)});
      error.remedy = "launch with 'grid', and test the index yourself";
      throw;
    }
  }

  void check_producer(const Launch& launch, const Dimension& length, std::uint32_t depth) {
    if (depth > 0) {
      throw bad_input("the length '{}' cannot be decided inside a repeat or a branch", length.name);
    }
    if (!decided_.insert(&length).second) {
      throw bad_input("the length '{}' is decided by more than one launch", length.name);
    }
    if (const auto use = first_uses_.find(&length); use != first_uses_.end()) {
      throw bad_input("the length '{}' is used before a launch has decided it", length.name)
          .at(program_.position_of(use->second));
    }
    if (lengths_in_use_.contains(&length)) {
      throw bad_input("the size of the launch that decides '{}' cannot depend on it", length.name);
    }
    for (const MemoryId id : IdRange<MemoryId>(launch.buffers.size())) {
      const Buffer& bound = buffer(launch.buffers[index_of(id)]);
      const Shape& shape = bound.type.shape;
      if (bound.role == Role::InOut && kernels_[launch.kernel].usage[id].written) {
        throw bad_input(
            "the launch that decides '{}' may run again, so it cannot write the inout '{}'",
            length.name, bound.name)
            .with_remedy("write it in another launch");
      }
      if (mentions(shape, length.name) &&
          (shape[0] != Dim::symbol(length.name) ||
           mentions({shape.begin() + 1, shape.end()}, length.name))) {
        throw bad_input("'{}' is used while '{}' is being decided, so that must be its first axis",
                        bound.name, length.name);
      }
    }
  }

  void check_repeat(const Repeat& repeat, std::uint32_t depth) {
    check_size(repeat.count);
    for (const BufferId id : repeat.until_unchanged) use(id);
    note_lengths_in_use({});
    check_steps(repeat.body, depth + 1);
  }

  void check_branch(const Branch& branch, std::uint32_t depth) {
    check_symbols(branch.left);
    check_symbols(branch.right);
    note_lengths_in_use({});
    check_steps(branch.if_less, depth + 1);
    check_steps(branch.otherwise, depth + 1);
  }

  void check_swap(const Swap& swap) {
    const Buffer& first = use(swap.first);
    const Buffer& second = use(swap.second);
    if (swap.first == swap.second) throw bad_input("'{}' is swapped with itself", first.name);
    if (first.type != second.type) {
      throw bad_input("cannot swap '{}' and '{}', as one is {} and the other {}", first.name,
                      second.name, to_string(first.type), to_string(second.type));
    }
    check_written(swap.first);
    check_written(swap.second);
  }

  const Program& program_;
  const OpRegistry& ops_;
  bool lowered_;

  std::unordered_set<std::string_view> names_;
  std::unordered_map<std::string_view, const Dimension*> dimensions_;
  std::map<BufferId, const Dimension*> length_of_;
  Table<KernelId, KernelFacts> kernels_;

  Lengths lengths_in_use_;  // By the buffer, kernel or step being checked.
  Lengths decided_;
  std::map<const Dimension*, Origin> first_uses_;
};

}  // namespace

void verify(const Program& program, const OpRegistry& ops) {
  ProgramVerifier(program, ops, false).run();
}

void verify_lowered(const Program& program, const OpRegistry& ops) {
  ProgramVerifier(program, ops, true).run();
}

}  // namespace vyre
