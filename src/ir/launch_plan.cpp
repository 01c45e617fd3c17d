#include "ir/launch_plan.h"

#include <algorithm>

#include "ir/located.h"
#include "ir/names.h"
#include "ir/tail_mask.h"

namespace vyre {
namespace {

using Size3 = std::array<Dim, 3>;

constexpr std::uint64_t kIdCount = std::uint64_t{1} << 32;
constexpr std::string_view kAxisNames = "xyz";

// Exact below 2^32, and at least that otherwise.
std::uint64_t saturating_product(std::span<const std::uint64_t> extents) {
  std::uint64_t count = 1;
  for (const std::uint64_t extent : extents) count = std::min(count * extent, kIdCount);
  return count;
}

// How many axes the kernel's lanes spread over, by its workgroup and by the ids that it reads.
std::size_t rank_of(const Kernel& kernel) {
  std::size_t rank = kernel.workgroup[2] > 1 ? 3 : kernel.workgroup[1] > 1 ? 2 : 1;
  for (const Inst& inst : kernel.function.body) {
    if (!is_leaf(inst.op)) break;
    if (inst.op != Op::Builtin) continue;
    const Builtin family = family_of(inst.builtin());
    if (family != Builtin::GlobalIdX && family != Builtin::GroupIdX) continue;
    rank = std::max<std::size_t>(rank, axis_of(inst.builtin()) + 1);
  }
  return rank;
}

// The buffers that can give a launch its size: not those whose length it is about to decide.
std::vector<const Buffer*> sizing_buffers(const Program& program, const Launch& launch) {
  std::vector<const Buffer*> buffers;
  buffers.reserve(launch.buffers.size());
  for (const BufferId id : launch.buffers) buffers.push_back(&program.buffers[id]);
  for (const Dimension& dimension : program.dimensions) {
    if (!dimension.length) continue;
    const auto bound = std::find(launch.buffers.begin(), launch.buffers.end(), *dimension.length);
    if (bound == launch.buffers.end()) continue;
    const auto memory = static_cast<MemoryId>(bound - launch.buffers.begin());
    if (!program.kernels[launch.kernel].function.usage()[memory].written) continue;
    std::erase_if(buffers, [&](const Buffer* buffer) {
      return buffer == &program.buffers[*bound] || mentions(buffer->type.shape, dimension.name);
    });
  }
  return buffers;
}

Error guess(const Kernel& kernel, std::string_view why) {
  constexpr std::array<std::string_view, 3> kExamples = {"n", "(width, height)",
                                                         "(width, height, depth)"};
  return bad_input("cannot infer how many lanes '{}' needs, as {}", kernel.name, why)
      .with_remedy(fmt::format("say it with 'launch {} over {}'", kernel.name,
                               kExamples[rank_of(kernel) - 1]));
}

// Scalars do not count beside tensors, so that an empty tensor launches nothing.
Dim largest_count(const std::vector<const Buffer*>& buffers) {
  std::set<Dim> counts;
  for (const Buffer* buffer : buffers) {
    if (!buffer->type.shape.empty()) counts.insert(element_count(buffer->type.shape));
  }
  Dim largest = counts.empty() ? 1 : 0;
  for (const Dim& count : counts) largest = max(largest, count);
  return largest;
}

bool covers(const Shape& outer, const Shape& inner) {
  return std::equal(outer.begin(), outer.end(), inner.begin(),
                    [](const Dim& a, const Dim& b) { return max(a, b) == a; });
}

// The one shape, of the kernel's rank, that covers all the others. Its last axis is x.
Size3 largest_shape(const Kernel& kernel, std::vector<const Buffer*> buffers, std::size_t rank) {
  std::erase_if(buffers, [&](const Buffer* buffer) { return buffer->type.shape.size() < rank; });
  if (buffers.empty()) throw guess(kernel, fmt::format("none of its buffers has {} axes", rank));
  const Buffer* largest = buffers.front();
  for (const Buffer* buffer : buffers) {
    if (buffer->type.shape.size() > rank) {
      throw guess(kernel, fmt::format("'{}' has more than {} axes", buffer->name, rank));
    }
    if (!covers(largest->type.shape, buffer->type.shape)) largest = buffer;
  }
  const Shape& shape = largest->type.shape;
  for (const Buffer* buffer : buffers) {
    if (covers(shape, buffer->type.shape)) continue;
    throw guess(kernel,
                fmt::format("'{}' is {} and '{}' is {}", buffer->name,
                            to_string(buffer->type.shape), largest->name, to_string(shape)));
  }
  Size3 size = {1, 1, 1};
  std::reverse_copy(shape.begin(), shape.end(), size.begin());
  return size;
}

// A formula, as the count may be known only during the run: each power below it doubles the result.
Dim round_to_power_of_two(const Dim& count) {
  Dim rounded = min(count, Dim(1));
  for (std::uint64_t power = 1; power < kIdCount; power *= 2) {
    rounded = rounded + min(count / (power + 1), Dim(1)) * power;
  }
  return rounded;
}

class LaunchResolver {
 public:
  LaunchResolver(Program& program, const GridOptions& options)
      : program_(program), options_(options), name_taken_(program.kernels.size()) {}

  void run() {
    std::size_t launches = 0;
    for_each_step(program_.steps, [&](const Step& step) {
      const auto* launch = std::get_if<Launch>(&step.action);
      if (launch == nullptr) return;
      ++launches;
      if (!has_tail(*launch)) name_taken_[launch->kernel] = true;
    });
    if (options_.grid && launches != 1) {
      throw bad_input("--grid needs a Program with exactly one launch, and this has {}", launches);
    }
    for_each_step(program_.steps, [&](Step& step) {
      auto* launch = std::get_if<Launch>(&step.action);
      if (launch != nullptr) located(program_, step.origin, [&] { resolve(*launch); });
    });
    for (auto& [id, function] : replacements_) program_.kernels[id].function = std::move(function);
  }

 private:
  static bool has_tail(const Launch& launch) {
    return launch.kind == Launch::Kind::Inferred || launch.kind == Launch::Kind::Over;
  }

  void resolve(Launch& launch) {
    if (has_tail(launch)) {
      const Size3 lanes = lanes_of(program_, launch);
      for (std::size_t axis = 0; axis < 3; ++axis) {
        const Dim count = options_.power_of_two ? round_to_power_of_two(lanes[axis]) : lanes[axis];
        launch.size[axis] = ceil_div(count, program_.kernels[launch.kernel].workgroup[axis]);
      }
      launch.kernel = masked(launch.kernel, lanes);
      launch.kind = Launch::Kind::Grid;
    }
    if (options_.grid) {
      launch.kind = Launch::Kind::Grid;
      std::copy(options_.grid->begin(), options_.grid->end(), launch.size.begin());
    }
    if (!options_.min_grid || launch.kind == Launch::Kind::Indirect) return;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      launch.size[axis] = max(launch.size[axis], Dim((*options_.min_grid)[axis]));
    }
  }

  // The first masked form of a kernel takes its place, unless the kernel is also launched as it is.
  KernelId masked(KernelId id, const Size3& lanes) {
    const auto [variant, is_new] = variants_.try_emplace({id, lanes}, id);
    if (!is_new) return variant->second;
    const Kernel& kernel = program_.kernels[id];
    const bool spare_workgroups = options_.grid || options_.min_grid || options_.power_of_two;
    Function function = mask_tail_lanes(kernel, lanes, spare_workgroups);
    if (!name_taken_[id]) {
      name_taken_[id] = true;
      replacements_.emplace_back(id, std::move(function));
      return id;
    }
    if (!names_) names_.emplace(program_);
    return variant->second = program_.kernels.add(
               {names_->take(kernel.name), kernel.workgroup, std::move(function), kernel.origin});
  }

  Program& program_;
  const GridOptions& options_;
  Table<KernelId, bool> name_taken_;
  std::optional<FreshNames> names_;
  std::map<std::pair<KernelId, Size3>, KernelId> variants_;
  std::vector<std::pair<KernelId, Function>> replacements_;
};

}  // namespace

std::vector<BufferId> outputs_of(const Program& program) {
  std::vector<BufferId> outputs;
  for (const BufferId id : program.buffers.ids()) {
    if (is_output(program.buffers[id].role)) outputs.push_back(id);
  }
  return outputs;
}

std::vector<std::uint64_t> shape_of(const Buffer& buffer, const DimValues& dims) {
  std::vector<std::uint64_t> shape;
  shape.reserve(buffer.type.shape.size());
  for (const Dim& extent : buffer.type.shape) shape.push_back(extent.evaluate(dims));
  if (saturating_product(shape) == kIdCount) {
    throw bad_input("'{}' would be {}, but a buffer has fewer than 2^32 elements", buffer.name,
                    to_string(TensorType{buffer.type.element, {shape.begin(), shape.end()}}));
  }
  return shape;
}

std::uint64_t byte_size(const Buffer& buffer, const DimValues& dims) {
  return saturating_product(shape_of(buffer, dims)) * size_of(buffer.type.element);
}

OutputLayout output_layout(const Buffer& buffer, const DimValues& dims) {
  OutputLayout layout = {.shape = shape_of(buffer, dims)};
  const std::uint32_t element = size_of(buffer.type.element);
  if (buffer.range) {
    const std::uint32_t begin = buffer.range->begin.evaluate(dims);
    const std::uint32_t end = buffer.range->end.evaluate(dims);
    if (begin > end || end > layout.shape[0]) {
      throw bad_input("the range {}..{} does not lie in '{}', whose first axis is {} long", begin,
                      end, buffer.name, layout.shape[0]);
    }
    layout.offset = begin * saturating_product(std::span(layout.shape).subspan(1)) * element;
    layout.shape[0] = end - begin;
  }
  layout.size = saturating_product(layout.shape) * element;
  return layout;
}

bool mentions(const Shape& shape, const std::string& dimension) {
  std::set<std::string> names;
  for (const Dim& extent : shape) extent.collect_symbols(names);
  return names.contains(dimension);
}

std::array<Dim, 3> lanes_of(const Program& program, const Launch& launch) {
  if (launch.kind == Launch::Kind::Over) return launch.size;
  const Kernel& kernel = program.kernels[launch.kernel];
  std::vector<const Buffer*> buffers = sizing_buffers(program, launch);
  if (buffers.empty()) throw guess(kernel, "it uses no buffer of known size");
  const std::size_t rank = rank_of(kernel);
  if (rank == 1) return {largest_count(buffers), 1, 1};
  return largest_shape(kernel, std::move(buffers), rank);
}

void check_grid(const Kernel& kernel, const Extent3& grid) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::uint64_t most =
        std::min<std::uint64_t>(kMaxWorkgroupsPerAxis, kIdCount / kernel.workgroup[axis]);
    if (grid[axis] <= most) continue;
    throw bad_input("the grid of '{}' has {} workgroups along {}, and its ids allow at most {}",
                    kernel.name, grid[axis], kAxisNames[axis], most)
        .with_remedy("use another axis too, or let each lane do more");
  }
}

void resolve_launches(Program& program, const GridOptions& options) {
  LaunchResolver(program, options).run();
}

std::vector<GridPiece> split_grid(const Extent3& grid, const Extent3& limit) {
  std::vector<GridPiece> pieces;
  const auto count = [&](std::size_t axis, std::uint32_t first) {
    return std::min(limit[axis], grid[axis] - first);
  };
  for (std::uint32_t z = 0; z < grid[2]; z += count(2, z)) {
    for (std::uint32_t y = 0; y < grid[1]; y += count(1, y)) {
      for (std::uint32_t x = 0; x < grid[0]; x += count(0, x)) {
        pieces.push_back({{x, y, z}, {count(0, x), count(1, y), count(2, z)}});
      }
    }
  }
  return pieces;
}

}  // namespace vyre
