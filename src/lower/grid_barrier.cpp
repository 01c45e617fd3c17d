#include "lower/grid_barrier.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "ir/builder.h"
#include "ir/producers.h"
#include "lower/kernel_splitter.h"

namespace vyre {
namespace {

constexpr std::uint32_t kMaxU32 = std::numeric_limits<std::uint32_t>::max();

class LaunchSplitter {
 public:
  LaunchSplitter(Program& program, const Table<KernelId, bool>& splits)
      : program_(program), names_(program), originals_(std::exchange(program.kernels, {})) {
    for (const KernelId id : originals_.ids()) {
      kept_.add(splits[id] ? std::nullopt
                           : std::optional(program.kernels.add(std::move(originals_[id]))));
    }
  }

  void rewrite(Steps& steps) {
    Steps result;
    for (Step& step : steps) {
      auto* launch = std::get_if<Launch>(&step.action);
      if (launch != nullptr && !kept_[launch->kernel]) {
        split(*launch, step.origin, result);
        continue;
      }
      if (launch != nullptr) launch->kernel = *kept_[launch->kernel];
      result.push_back(std::move(step));
    }
    steps = std::move(result);
  }

 private:
  struct Variant {
    SplitKernel split;
    std::vector<KernelId> kernels;  // For its pieces.
  };

  void split(Launch launch, const Origin& origin, Steps& steps) {
    const Dim workgroups = launch.kind == Launch::Kind::Indirect
                               ? count_workgroups(launch, origin, steps)
                               : launch.size[0] * launch.size[1] * launch.size[2];
    const Variant& variant = variant_for(launch, workgroups);
    Steps launches;
    for (std::size_t k = 0; k < variant.kernels.size(); ++k) {
      const KernelPiece& piece = variant.split.pieces[k];
      Launch part = launch;
      part.kernel = variant.kernels[k];
      part.buffers.clear();
      for (const MemoryId id : piece.inherited)
        part.buffers.push_back(launch.buffers[index_of(id)]);
      part.buffers.insert(part.buffers.end(), piece.carriers.begin(), piece.carriers.end());
      launches.push_back({std::move(part), origin});
    }
    if (variant.split.progress) {
      steps.push_back({Repeat{kMaxU32, {*variant.split.progress}, std::move(launches)}, origin});
    } else {
      std::move(launches.begin(), launches.end(), std::back_inserter(steps));
    }
  }

  // A launch that may decide a length must stay one step, as that is what is run again.
  bool binds_length(const Launch& launch) const {
    return std::any_of(
        program_.dimensions.begin(), program_.dimensions.end(), [&](const Dimension& dimension) {
          return run_decides(program_, dimension) &&
                 std::find(launch.buffers.begin(), launch.buffers.end(), dimension.length) !=
                     launch.buffers.end();
        });
  }

  const Variant& variant_for(const Launch& launch, const Dim& workgroups) {
    const bool one_piece = binds_length(launch);
    const auto [entry, is_new] = variants_.try_emplace({launch.kernel, workgroups, one_piece});
    Variant& variant = entry->second;
    if (!is_new) return variant;
    const Kernel& kernel = originals_[launch.kernel];
    variant.split = split_kernel(program_, names_, kernel, workgroups, one_piece);
    for (KernelPiece& piece : variant.split.pieces) {
      variant.kernels.push_back(program_.kernels.add(
          {names_.take(kernel.name), kernel.workgroup, std::move(piece.function), kernel.origin}));
    }
    return variant;
  }

  // Adds a step that makes the size of an indirect grid a length of the run. It also copies the
  // grid, which the kernel itself may overwrite before its last piece.
  Dim count_workgroups(Launch& launch, const Origin& origin, Steps& steps) {
    const std::string& kernel = originals_[launch.kernel].name;
    const auto temp = [&](const std::string& name, Shape shape) {
      return program_.buffers.add({.name = names_.take(kernel + name),
                                   .type = {Scalar::U32, std::move(shape)},
                                   .origin = origin});
    };
    const std::vector<BufferId> buffers = {launch.grid_buffer, temp("_grid", {3}),
                                           temp("_count", {})};
    Builder b;
    b.origin = origin;
    const auto bind = [&](BufferId id) {
      return b.buffer(program_.buffers[id].name, program_.buffers[id].type).in_bounds();
    };
    const Array grid = bind(buffers[0]).flat();
    const Array copy = bind(buffers[1]);
    Val product = b.constant({Scalar::U64, 1});
    for (std::uint32_t axis = 0; axis < 3; ++axis) {
      const Val extent = grid[axis];
      copy.store({axis}, extent);
      product = min(product * cast(Scalar::U64, extent), kMaxU32);
    }
    bind(buffers[2]).store({}, cast(Scalar::U32, product));

    const KernelId counter =
        program_.kernels.add({names_.take(kernel + "_measure"), {1, 1, 1}, b.finish(), origin});
    steps.push_back({Launch{counter, buffers}, origin});
    launch.grid_buffer = buffers[1];
    program_.dimensions.push_back({names_.take(kernel + "_workgroups"), buffers[2]});
    return Dim::symbol(program_.dimensions.back().name);
  }

  Program& program_;
  FreshNames names_;
  Table<KernelId, Kernel> originals_;
  Table<KernelId, std::optional<KernelId>> kept_;  // The new numbers of those that are not split.
  std::map<std::tuple<KernelId, Dim, bool>, Variant> variants_;
};

bool always_fits(const Launch& launch, std::uint32_t workgroups) {
  std::int64_t room = launch.kind == Launch::Kind::Grid ? workgroups : 0;
  for (const Dim& extent : launch.size) {
    room /= std::max<std::int64_t>(extent.constant().value_or(room + 1), 1);
  }
  return room > 0;
}

}  // namespace

void split_at_grid_barriers(Program& program, std::uint32_t resident_workgroups) {
  Table<KernelId, bool> splits(program.kernels.size(), resident_workgroups == 0);
  for_each_step(program.steps, [&](const Step& step) {
    const auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr || splits[launch->kernel]) return;
    splits[launch->kernel] = !always_fits(*launch, resident_workgroups);
  });
  for (const KernelId id : program.kernels.ids()) {
    splits[id] = splits[id] && program.kernels[id].function.contains(Op::GridBarrier);
  }
  if (std::find(splits.begin(), splits.end(), true) == splits.end()) return;
  LaunchSplitter splitter(program, splits);
  for_each_step_list(program.steps, [&](Steps& steps) { splitter.rewrite(steps); });
}

}  // namespace vyre
