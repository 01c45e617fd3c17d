// Turns a file into a Program without trusting any of it. Whatever has a place in a Program, valid
// or not, is left for the verifier to judge.
#include "ir/names.h"
#include "ir/serialize.h"
#include "ir/verifier.h"
#include "program_generated.h"

namespace vyre {
namespace {

constexpr std::string_view kRebuild = "build it again from its source with vyre-build";

Error corrupt(std::string_view why) {
  return bad_input("the Program file is corrupt: {}", why).with_remedy(std::string(kRebuild));
}

template <typename Ours, typename Theirs>
Ours convert(Theirs value) {
  if (value > Theirs::MAX) throw corrupt("an enum has an unknown value");
  return static_cast<Ours>(value);
}

Origin read_origin(const fb::Origin* origin) {
  return {RegionId{origin->region()}, FileId{origin->file()}, origin->line(), origin->column()};
}

// Many offsets can name one object, and many numbers one Dim. Each copy is paid for, so that the
// time and memory of loading stay in proportion to the file.
class Allowance {
 public:
  Allowance(std::uint64_t amount, std::string_view excess) : left_(amount), excess_(excess) {}

  void spend(std::uint64_t amount) {
    if (amount > left_) throw corrupt(excess_);
    left_ -= amount;
  }

 private:
  std::uint64_t left_;
  std::string_view excess_;
};

class Reader {
 public:
  explicit Reader(const Bytes& file)
      : file_(file),
        bytes_(file.size(), "its parts overlap"),
        dim_parts_((1 << 22) + std::uint64_t{8} * file.size(),
                   "its size expressions are out of all proportion to it") {}

  Program read(const fb::Program& in) {
    for (const flatbuffers::String* spelling : checked(in.spellings())) add_op(read(spelling));
    for (const fb::Dim* dim : checked(in.dims())) add_dim(*dim);
    Program program;
    program.files.clear();
    program.regions.clear();
    for (const auto* file : checked(in.files())) program.files.add(read(file));
    for (const auto* region : checked(in.regions())) {
      program.regions.add({read(region->name()), RegionId{region->parent()}});
    }
    for (const auto* dimension : checked(in.dimensions())) {
      program.dimensions.push_back({read(dimension->name())});
      if (dimension->length()) program.dimensions.back().length = BufferId{*dimension->length()};
    }
    for (const auto* buffer : checked(in.buffers())) program.buffers.add(read(*buffer));
    for (const auto* kernel : checked(in.kernels())) program.kernels.add(read(*kernel));
    program.steps = read(in.steps());
    return program;
  }

 private:
  using Numbers = flatbuffers::Vector<std::uint32_t>;

  struct PooledDim {
    Dim dim;
    std::uint64_t parts;  // A measure of the work of copying or walking it.
  };

  template <typename T>
  const flatbuffers::Vector<T>& checked(const flatbuffers::Vector<T>* items) {
    using Element = std::remove_pointer_t<T>;
    if (items == nullptr) throw corrupt("a list is missing");
    const auto address = reinterpret_cast<std::uintptr_t>(items->Data());
    if (items->size() > 0 && address % alignof(Element) != 0) throw corrupt("a list is misaligned");
    bytes_.spend(std::uint64_t{items->size()} * sizeof(Element));
    return *items;
  }

  std::string read(const flatbuffers::String* text) {
    if (text == nullptr) return {};
    bytes_.spend(text->size());
    return text->str();
  }

  void add_op(const std::string& spelling) {
    const std::optional<Op> op = op_named(spelling);
    if (op) return ops_.push_back(*op);
    if (!is_identifier(spelling)) throw corrupt("an instruction has no name");
    throw bad_input("the Program uses the instruction '{}', which this vyre does not have",
                    spelling)
        .with_remedy("use a newer vyre, or " + std::string(kRebuild));
  }

  const PooledDim& pooled(std::uint64_t number) {
    if (number >= dims_.size()) throw corrupt("a size is missing");
    dim_parts_.spend(dims_[number].parts);
    return dims_[number];
  }

  Dim dim(std::uint64_t number) { return pooled(number).dim; }

  PooledDim read(const fb::Factor& in) {
    const auto kind = convert<Dim::Kind>(in.kind());
    if (kind == Dim::Kind::Symbol) {
      std::string name = read(in.name());
      if (!is_identifier(name)) throw corrupt("the name of a dimension is not an identifier");
      const std::uint64_t parts = 1 + name.size() / 64;
      return {Dim::symbol(std::move(name)), parts};
    }
    const PooledDim& left = pooled(in.left());
    const PooledDim& right = pooled(in.right());
    const Dim factor = apply(kind, left.dim, right.dim);
    // A sum here would be multiplied out, at a cost that nothing has paid for.
    if (factor.terms().size() != 1 || factor.offset() != 0) {
      throw corrupt("a size is not in its simplest form");
    }
    return {factor, 1 + left.parts + right.parts};
  }

  void add_dim(const fb::Dim& in) {
    PooledDim sum = {in.offset(), 1};
    for (const fb::Term* term : checked(in.terms())) {
      Dim product = term->coefficient();
      for (const fb::Factor* each : checked(term->factors())) {
        const PooledDim factor = read(*each);
        sum.parts += factor.parts;
        dim_parts_.spend(sum.parts);
        product = product * factor.dim;
      }
      dim_parts_.spend(sum.parts);
      sum.dim = sum.dim + product;
    }
    dims_.push_back(std::move(sum));
  }

  Shape dims(const Numbers* numbers) {
    Shape shape;
    for (const std::uint32_t number : checked(numbers)) shape.push_back(dim(number));
    return shape;
  }

  std::vector<BufferId> buffers(const Numbers* numbers) {
    std::vector<BufferId> ids;
    for (const std::uint32_t number : checked(numbers)) ids.push_back(BufferId{number});
    return ids;
  }

  TensorType read(const fb::TensorType& in) {
    return {convert<Scalar>(in.element()), dims(in.shape())};
  }

  Buffer read(const fb::Buffer& in) {
    Buffer buffer = {.name = read(in.name()),
                     .role = convert<Role>(in.role()),
                     .type = read(*in.type()),
                     .tensor_name = read(in.tensor_name()),
                     .origin = read_origin(in.origin())};
    if (in.range() != nullptr) buffer.range = {dim(in.range()->begin()), dim(in.range()->end())};
    if (in.data() == nullptr) return buffer;
    const auto& data = checked(in.data());
    const auto offset =
        static_cast<std::size_t>(reinterpret_cast<const std::byte*>(data.data()) - file_.data());
    buffer.data = file_.slice(offset, data.size());
    if (offset % size_of(buffer.type.element) != 0) {
      buffer.data = Bytes::copy_of(buffer.data.span());
    }
    return buffer;
  }

  static std::uint64_t read_immediate(Op op, std::uint32_t immediate, const fb::Function& in) {
    if (op == Op::Const) {
      if (immediate >= in.constants()->size()) throw corrupt("a constant is missing");
      return in.constants()->Get(immediate);
    }
    if (!accesses_memory(op)) return immediate;
    if (immediate >= in.accesses()->size()) throw corrupt("an access is missing");
    const fb::Access& access = *in.accesses()->Get(immediate);
    return Access{.memory = MemoryId{access.memory()},
                  .flat = convert<fb::Indexing>(access.indexing()) == fb::Indexing::Flat,
                  .ordering = convert<Ordering>(access.ordering()),
                  .scope = convert<AtomicScope>(access.scope())}
        .immediate();
  }

  Function read(const fb::Function& in) {
    Function function = {.dims = dims(in.dims())};
    for (const fb::Memory* memory : checked(in.memories())) {
      function.memories.add(
          {read(memory->name()), convert<Space>(memory->space()), read(*memory->type())});
    }
    for (const fb::Text* text : checked(in.texts())) function.texts.push_back(read(text->text()));
    for (const std::uint32_t operand : checked(in.operands())) {
      function.operand_pool.push_back(ValueId{operand});
    }
    checked(in.constants());
    checked(in.accesses());
    const auto& instructions = checked(in.instructions());
    const auto& origins = checked(in.origins());
    if (origins.size() != instructions.size()) throw corrupt("an origin is missing");

    function.body.reserve(instructions.size());
    std::uint32_t next_operand = 0;
    for (std::uint32_t k = 0; k < instructions.size(); ++k) {
      const fb::Instruction& inst = *instructions[k];
      if (inst.op() >= ops_.size()) throw corrupt("a spelling is missing");
      const Op op = ops_[inst.op()];
      function.body.add({.op = op,
                         .type = Type(convert<Scalar>(inst.scalar()), inst.width()),
                         .operand_count = inst.operand_count(),
                         .first_operand = next_operand,
                         .immediate = read_immediate(op, inst.immediate(), in),
                         .origin = read_origin(origins[k])});
      next_operand += inst.operand_count();
      if (next_operand > function.operand_pool.size()) throw corrupt("an operand is missing");
    }
    return function;
  }

  Kernel read(const fb::Kernel& in) {
    const fb::Extent3& workgroup = *in.workgroup();
    return {read(in.name()),
            {workgroup.x(), workgroup.y(), workgroup.z()},
            read(*in.function()),
            read_origin(in.origin())};
  }

  Operand read(const fb::Operand& in) {
    switch (in.kind()) {
      case fb::OperandKind::Buffer:
        if (!std::in_range<std::uint32_t>(in.value())) break;
        return static_cast<BufferId>(in.value());
      case fb::OperandKind::Literal: return Literal{convert<Scalar>(in.type()), in.value()};
      case fb::OperandKind::Dim: return dim(in.value());
    }
    throw corrupt("an operand is unknown");
  }

  AttributeValue read(const fb::Attribute& in) {
    switch (in.kind()) {
      case fb::AttributeKind::Bool: return in.value() != 0;
      case fb::AttributeKind::Integer: return static_cast<std::int64_t>(in.value());
      case fb::AttributeKind::Float: return std::bit_cast<double>(in.value());
      case fb::AttributeKind::Type:
        if (in.value() >= kScalars.size()) break;
        return kScalars[in.value()];
      case fb::AttributeKind::Shape: return dims(in.shape());
    }
    throw corrupt("an attribute is unknown");
  }

  Call read(const fb::Call& in) {
    Call call = {.op = read(in.op()), .result = BufferId{in.result()}};
    for (const fb::Operand* operand : checked(in.operands())) {
      call.operands.push_back(read(*operand));
    }
    for (const fb::Attribute* attribute : checked(in.attributes())) {
      call.attributes.push_back({read(attribute->name()), read(*attribute)});
    }
    return call;
  }

  Launch read(const fb::Launch& in) {
    Launch launch = {.kernel = KernelId{in.kernel()},
                     .buffers = buffers(in.buffers()),
                     .kind = convert<Launch::Kind>(in.kind())};
    if (launch.kind == Launch::Kind::Indirect) {
      launch.grid_buffer = BufferId{in.grid_buffer()};
    } else if (launch.kind != Launch::Kind::Inferred) {
      if (in.size() == nullptr) throw corrupt("a launch has no size");
      launch.size = {dim(in.size()->x()), dim(in.size()->y()), dim(in.size()->z())};
    }
    return launch;
  }

  decltype(Step::action) read_action(const fb::Step& in) {
    if (const auto* call = in.action_as_Call()) return read(*call);
    if (const auto* launch = in.action_as_Launch()) return read(*launch);
    if (const auto* group = in.action_as_Group()) {
      return Group{dims(group->domain()), group->reduced_axis(), read(*group->body()),
                   buffers(group->buffers())};
    }
    if (const auto* repeat = in.action_as_Repeat()) {
      return Repeat{dim(repeat->count()), buffers(repeat->until_unchanged()), read(repeat->body())};
    }
    if (const auto* branch = in.action_as_Branch()) {
      return Branch{dim(branch->left()), dim(branch->right()), read(branch->if_less()),
                    read(branch->otherwise())};
    }
    if (const auto* swap = in.action_as_Swap()) {
      return Swap{BufferId{swap->first()}, BufferId{swap->second()}};
    }
    throw corrupt("a step is of an unknown kind");
  }

  Steps read(const flatbuffers::Vector<flatbuffers::Offset<fb::Step>>* in) {
    Steps steps;
    for (const fb::Step* step : checked(in)) {
      steps.push_back({read_action(*step), read_origin(step->origin())});
    }
    return steps;
  }

  const Bytes& file_;
  Allowance bytes_;
  Allowance dim_parts_;
  std::vector<Op> ops_;
  std::vector<PooledDim> dims_;
};

template <typename Root>
const Root& verified_root(const Bytes& file) {
  // Each level of steps is two tables. A table takes at least 8 bytes unless it is shared.
  constexpr flatbuffers::uoffset_t kMaxDepth = 2 * kMaxStepDepth + 16;
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(file.size() / 8);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(file.data());
  if (!flatbuffers::Verifier(bytes, file.size(), kMaxDepth, max_tables).VerifyBuffer<Root>()) {
    throw bad_input("the Program file is truncated or corrupt").with_remedy(std::string(kRebuild));
  }
  return *flatbuffers::GetRoot<Root>(bytes);
}

}  // namespace

bool has_program_identifier(const Bytes& file) {
  // Source may have the same four letters there, but not after an offset, which has a zero byte.
  return file.size() >= 8 && fb::ProgramBufferHasIdentifier(file.data()) &&
         file.text().substr(0, 4).find('\0') != std::string_view::npos;
}

Program deserialize(const Bytes& file, const OpRegistry& ops) {
  if (!has_program_identifier(file)) {
    throw bad_input("this is not a vyre Program").with_remedy("make one with vyre-build");
  }
  if (file.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) throw corrupt("it is larger than 2 GiB");
  const bool aligned = reinterpret_cast<std::uintptr_t>(file.data()) % alignof(std::uint64_t) == 0;
  const Bytes bytes = aligned ? file : Bytes::copy_of(file.span());

  const std::uint32_t version = verified_root<fb::Preamble>(bytes).version();
  if (version == 0) throw corrupt("it has no format version");
  if (version > kFormatVersion) {
    throw bad_input("the Program is in format version {}, and this vyre reads up to {}", version,
                    kFormatVersion)
        .with_remedy("use a newer vyre, or " + std::string(kRebuild));
  }
  Program program = Reader(bytes).read(verified_root<fb::Program>(bytes));
  try {
    verify(program, ops);
  } catch (Error& error) {
    error.message = "the Program file is not valid: " + error.message;
    throw;
  }
  return program;
}

}  // namespace vyre
