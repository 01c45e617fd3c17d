// The bytes depend on the order in which objects are added, so no call here has two arguments that
// add any: C++ leaves the order of arguments open.
#include "ir/serialize.h"

#include <algorithm>

#include "program_generated.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

using flatbuffers::Offset;

// Leaves room below the 2 GiB that a FlatBuffer can address.
constexpr std::size_t kMaxFileBytes = std::size_t{2000} << 20;

// Numbers things in order of first use.
template <typename Key>
class Numbering {
 public:
  std::uint32_t operator()(const Key& key) {
    const auto [entry, is_new] = numbers_.try_emplace(key, keys_.size());
    if (is_new) keys_.push_back(key);
    return entry->second;
  }
  const std::vector<Key>& keys() const { return keys_; }

 private:
  std::map<Key, std::uint32_t> numbers_;
  std::vector<Key> keys_;
};

class Writer {
 public:
  explicit Writer(const Program& program)
      : program_(program),
        region_numbers_(program.regions.size()),
        file_numbers_(program.files.size()) {
    region_numbers_[RegionId::Root] = 0;
    file_numbers_[FileId::Main] = files_(program.files[FileId::Main]);
  }

  Bytes finish() {
    const auto dimensions = list(program_.dimensions);
    const auto buffers = list(program_.buffers);
    const auto kernels = list(program_.kernels);
    const auto steps = list(program_.steps);
    const auto dims = out_.CreateVector(dims_);
    const auto regions = write_regions();
    const auto files = list(files_.keys());
    const auto spellings = list(ops_.keys());
    fb::FinishProgramBuffer(out_, fb::CreateProgram(out_, kFormatVersion, spellings, files, regions,
                                                    dims, dimensions, buffers, kernels, steps));
    return Bytes::copy_of(std::as_bytes(std::span(out_.GetBufferPointer(), out_.GetSize())));
  }

 private:
  using Numbers = Offset<flatbuffers::Vector<std::uint32_t>>;
  template <typename T>
  using List = Offset<flatbuffers::Vector<T>>;

  void reserve(std::size_t bytes) const {
    if (out_.GetSize() + bytes <= kMaxFileBytes) return;
    throw bad_input("the Program is too large for a file, whose limit is {} MiB",
                    kMaxFileBytes >> 20)
        .with_remedy("make its large constants inputs");
  }

  std::uint32_t number(RegionId id) {
    if (!region_numbers_[id]) {
      const Region& region = program_.regions[id];
      region_numbers_[id] = 1 + regions_({number(region.parent), region.name});
    }
    return *region_numbers_[id];
  }

  std::uint32_t number(const Dim& dim) {
    if (const auto found = dim_numbers_.find(dim); found != dim_numbers_.end()) {
      return found->second;
    }
    const auto terms = list(dim.terms());
    dims_.push_back(fb::CreateDim(out_, dim.offset(), terms));
    return dim_numbers_[dim] = static_cast<std::uint32_t>(dims_.size() - 1);
  }

  static std::uint32_t number(BufferId id) { return index_of(id); }

  template <typename T>
  Numbers numbers(const std::vector<T>& items) {
    std::vector<std::uint32_t> result;
    result.reserve(items.size());
    for (const T& item : items) result.push_back(number(item));
    return out_.CreateVector(result);
  }

  fb::Origin place(const Origin& origin) {
    std::optional<std::uint32_t>& file = file_numbers_[origin.file];
    if (!file) file = files_(program_.files[origin.file]);
    return {number(origin.region), *file, origin.line, origin.column};
  }

  List<Offset<fb::Region>> write_regions() {
    std::vector<Offset<fb::Region>> regions = {fb::CreateRegion(out_, out_.CreateString(""))};
    for (const auto& [parent, name] : regions_.keys()) {
      regions.push_back(fb::CreateRegion(out_, write(name), parent));
    }
    return out_.CreateVector(regions);
  }

  Offset<flatbuffers::String> write(const std::string& text) {
    reserve(text.size());
    return out_.CreateString(text);
  }

  Offset<flatbuffers::String> write(Op op) { return write(std::string(info(op).spelling)); }

  Offset<fb::Factor> write(const std::shared_ptr<const Dim::Factor>& factor) {
    const auto kind = static_cast<fb::FactorKind>(factor->kind);
    if (factor->kind == Dim::Kind::Symbol) return fb::CreateFactor(out_, kind, write(factor->name));
    const std::uint32_t left = number(factor->left);
    return fb::CreateFactor(out_, kind, 0, left, number(factor->right));
  }

  Offset<fb::Term> write(const Dim::Term& term) {
    return fb::CreateTerm(out_, term.coefficient, list(term.factors));
  }

  Offset<fb::TensorType> write(const TensorType& type) {
    return fb::CreateTensorType(out_, static_cast<fb::Scalar>(type.element), numbers(type.shape));
  }

  Offset<fb::Dimension> write(const Dimension& dimension) {
    flatbuffers::Optional<std::uint32_t> length;
    if (dimension.length) length = index_of(*dimension.length);
    return fb::CreateDimension(out_, write(dimension.name), length);
  }

  Offset<fb::Buffer> write(const Buffer& buffer) {
    const auto name = write(buffer.name);
    const auto type = write(buffer.type);
    List<std::uint8_t> data;
    if (!buffer.data.empty()) {
      reserve(buffer.data.size());
      out_.ForceVectorAlignment(buffer.data.size(), 1, 16);
      data = out_.CreateVector(reinterpret_cast<const std::uint8_t*>(buffer.data.data()),
                               buffer.data.size());
    }
    const auto tensor_name = buffer.tensor_name.empty() ? 0 : write(buffer.tensor_name);
    fb::RowRange range;
    if (buffer.range) range = {number(buffer.range->begin), number(buffer.range->end)};
    const fb::Origin origin = place(buffer.origin);
    return fb::CreateBuffer(out_, name, static_cast<fb::Role>(buffer.role), type, data, tensor_name,
                            buffer.range ? &range : nullptr, &origin);
  }

  Offset<fb::Memory> write(const Memory& memory) {
    const auto name = write(memory.name);
    return fb::CreateMemory(out_, name, static_cast<fb::Space>(memory.space), write(memory.type));
  }

  static fb::Access encode(const Access& access) {
    return {static_cast<std::uint16_t>(access.memory),
            access.flat ? fb::Indexing::Flat : fb::Indexing::PerAxis,
            static_cast<fb::Ordering>(access.ordering), static_cast<fb::AtomicScope>(access.scope)};
  }

  Offset<fb::Function> write(const Function& function) {
    std::vector<fb::Instruction> instructions;
    std::vector<fb::Origin> origins;
    std::vector<std::uint32_t> operands;
    std::vector<std::uint64_t> constants;
    std::vector<fb::Access> accesses;
    for (const Inst& inst : function.body) {
      if (inst.op == Op::RawBitcast) internal_error("a legalised Program cannot be saved");
      std::uint64_t immediate = inst.immediate;
      if (inst.op == Op::Const) {
        immediate = constants.size();
        constants.push_back(inst.immediate);
      } else if (accesses_memory(inst.op)) {
        immediate = accesses.size();
        accesses.push_back(encode(inst.access()));
      }
      instructions.emplace_back(ops_(inst.op), static_cast<fb::Scalar>(inst.type.scalar),
                                inst.type.width, inst.operand_count, immediate);
      origins.push_back(place(inst.origin));
      for (const ValueId operand : function.operands(inst)) operands.push_back(index_of(operand));
    }
    std::vector<Offset<fb::Text>> texts;
    texts.reserve(function.texts.size());
    for (const std::string& text : function.texts)
      texts.push_back(fb::CreateText(out_, write(text)));
    reserve(instructions.size() * 32 + operands.size() * 4);

    const auto memory_list = list(function.memories);
    const auto dim_list = numbers(function.dims);
    const auto text_list = out_.CreateVector(texts);
    const auto instruction_list = out_.CreateVectorOfStructs(instructions);
    const auto origin_list = out_.CreateVectorOfStructs(origins);
    const auto operand_list = out_.CreateVector(operands);
    const auto constant_list = out_.CreateVector(constants);
    return fb::CreateFunction(out_, memory_list, dim_list, text_list, instruction_list, origin_list,
                              operand_list, constant_list, out_.CreateVectorOfStructs(accesses));
  }

  Offset<fb::Kernel> write(const Kernel& kernel) {
    const auto name = write(kernel.name);
    const fb::Extent3 workgroup(kernel.workgroup[0], kernel.workgroup[1], kernel.workgroup[2]);
    const fb::Origin origin = place(kernel.origin);
    return fb::CreateKernel(out_, name, &workgroup, write(kernel.function), &origin);
  }

  Offset<fb::Operand> write(const Operand& operand) {
    const auto kind = static_cast<fb::OperandKind>(operand.index());
    return std::visit(
        Overloaded{[&](const Literal& value) {
                     return fb::CreateOperand(out_, kind, value.bits,
                                              static_cast<fb::Scalar>(value.type));
                   },
                   [&](const auto& named) { return fb::CreateOperand(out_, kind, number(named)); }},
        operand);
  }

  Offset<fb::Attribute> write(const Attribute& attribute) {
    const auto name = write(attribute.name);
    std::uint64_t value = 0;
    Numbers shape;
    std::visit(Overloaded{[&](const Shape& dims) { shape = numbers(dims); },
                          [&](double real) { value = std::bit_cast<std::uint64_t>(real); },
                          [&](auto whole) { value = static_cast<std::uint64_t>(whole); }},
               attribute.value);
    return fb::CreateAttribute(out_, name, static_cast<fb::AttributeKind>(attribute.value.index()),
                               value, shape);
  }

  Offset<fb::Call> write(const Call& call) {
    const auto op = write(call.op);
    const auto operands = list(call.operands);
    return fb::CreateCall(out_, op, operands, list(call.attributes), index_of(call.result));
  }

  Offset<fb::Group> write(const Group& group) {
    const auto domain = numbers(group.domain);
    const auto body = write(group.body);
    return fb::CreateGroup(out_, domain, group.reduced_axis, body, numbers(group.buffers));
  }

  Offset<fb::Launch> write(const Launch& launch) {
    const bool sized = launch.kind == Launch::Kind::Over || launch.kind == Launch::Kind::Grid;
    fb::Extent3 size;
    if (sized) size = {number(launch.size[0]), number(launch.size[1]), number(launch.size[2])};
    return fb::CreateLaunch(
        out_, index_of(launch.kernel), numbers(launch.buffers),
        static_cast<fb::LaunchKind>(launch.kind), sized ? &size : nullptr,
        launch.kind == Launch::Kind::Indirect ? index_of(launch.grid_buffer) : 0);
  }

  Offset<fb::Repeat> write(const Repeat& repeat) {
    const std::uint32_t count = number(repeat.count);
    const auto watched = numbers(repeat.until_unchanged);
    return fb::CreateRepeat(out_, count, watched, list(repeat.body));
  }

  Offset<fb::Branch> write(const Branch& branch) {
    const std::uint32_t left = number(branch.left);
    const std::uint32_t right = number(branch.right);
    const auto if_less = list(branch.if_less);
    return fb::CreateBranch(out_, left, right, if_less, list(branch.otherwise));
  }

  Offset<fb::Swap> write(const Swap& swap) {
    return fb::CreateSwap(out_, index_of(swap.first), index_of(swap.second));
  }

  Offset<fb::Step> write(const Step& step) {
    const fb::Origin origin = place(step.origin);
    const Offset<void> action =
        std::visit([&](const auto& each) { return write(each).Union(); }, step.action);
    // The union has the variant's members in the same order, after NONE.
    return fb::CreateStep(out_, static_cast<fb::Action>(step.action.index() + 1), action, &origin);
  }

  template <typename Items>
  auto list(const Items& items) -> List<decltype(this->write(*items.begin()))> {
    std::vector<decltype(write(*items.begin()))> offsets;
    offsets.reserve(items.size());
    for (const auto& item : items) offsets.push_back(write(item));
    return out_.CreateVector(offsets);
  }

  const Program& program_;
  flatbuffers::FlatBufferBuilder out_;
  Numbering<Op> ops_;
  Numbering<std::string> files_;
  Numbering<std::pair<std::uint32_t, std::string>> regions_;  // Parent and name; not the root.
  Table<RegionId, std::optional<std::uint32_t>> region_numbers_;
  Table<FileId, std::optional<std::uint32_t>> file_numbers_;
  std::map<Dim, std::uint32_t> dim_numbers_;
  std::vector<Offset<fb::Dim>> dims_;
};

// Enums are converted by number.
template <typename Theirs, typename Ours>
constexpr bool ends_with(Ours last) {
  return static_cast<int>(last) == static_cast<int>(Theirs::MAX);
}
static_assert(ends_with<fb::Scalar>(kScalars.back()));
static_assert(ends_with<fb::Role>(Role::Const));
static_assert(ends_with<fb::Space>(Space::Local));
static_assert(ends_with<fb::Ordering>(Ordering::AcquireRelease));
static_assert(ends_with<fb::AtomicScope>(AtomicScope::Workgroup));
static_assert(ends_with<fb::FactorKind>(Dim::Kind::Max));
static_assert(ends_with<fb::LaunchKind>(Launch::Kind::Indirect));
static_assert(ends_with<fb::OperandKind>(std::variant_size_v<Operand> - 1));
static_assert(ends_with<fb::AttributeKind>(std::variant_size_v<AttributeValue> - 1));
static_assert(ends_with<fb::Action>(std::variant_size_v<decltype(Step::action)>));

}  // namespace

Bytes serialize(const Program& program) {
  if (program.status) internal_error("a legalised Program cannot be saved");
  return Writer(program).finish();
}

}  // namespace vyre
