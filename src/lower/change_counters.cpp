#include "lower/change_counters.h"

#include "ir/builder.h"
#include "ir/names.h"

namespace vyre {
namespace {

constexpr std::int64_t kLargestForHost = 4096;  // Bytes that cost less to read than a launch does.
constexpr std::uint32_t kLanes = 256;
constexpr std::uint32_t kElementsPerLane = 16;
constexpr std::uint32_t kElementsPerWorkgroup = kLanes * kElementsPerLane;

bool is_small(const TensorType& type) {
  const std::optional<std::int64_t> count = element_count(type.shape).constant();
  return count && *count * size_of(type.element) <= kLargestForHost;
}

// Each workgroup adds at most 1, so the counter cannot wrap back to its value within a round.
Function compare_and_copy(const TensorType& type, const TensorType& copy_type,
                          const Origin& origin) {
  Builder b;
  b.origin = origin;
  const Array watched = b.buffer("watched", type).flat().in_bounds();
  const Array copy = b.buffer("copy", copy_type).flat().in_bounds();
  const Array counter = b.buffer("counter", {Scalar::U32}).in_bounds();
  const Array any = b.declare({"any", Space::Shared, {Scalar::U32}}).in_bounds();
  const Val lane = b.builtin(Builtin::LocalIdX);
  const Val first = b.builtin(Builtin::GroupIdX) * kElementsPerWorkgroup + lane;

  const Variable differs = b.variable(b.boolean(false));
  b.for_range(0, kElementsPerLane, [&](Val round) {
    const Val i = first + round * kLanes;
    b.when(i < b.dim(element_count(type.shape)), [&] {
      const Val bits = bitcast(copy_type.element, watched[i]);
      b.when(bits != copy[i], [&] {
        copy.store({i}, bits);
        differs.set(b.boolean(true));
      });
    });
  });
  b.when(differs.get(), [&] { any.atomic(Op::AtomicOr, {}, 1); });
  b.barrier();
  b.when(lane == 0,
         [&] { b.when(any.load({}) != 0, [&] { counter.atomic(Op::AtomicAdd, {}, 1); }); });
  return b.finish();
}

// A launch whose last buffer is the counter.
Launch add_comparison(Program& program, FreshNames& names, BufferId watched, const Origin& origin) {
  const std::string name = program.buffers[watched].name;
  const TensorType type = program.buffers[watched].type;
  const TensorType copy_type = {is_float(type.element) ? unsigned_of(type.element) : type.element,
                                type.shape};
  const BufferId copy = program.buffers.add(
      {.name = names.take(name + "_before"), .type = copy_type, .origin = origin});
  const BufferId counter = program.buffers.add(
      {.name = names.take(name + "_changes"), .type = {Scalar::U32}, .origin = origin});
  const KernelId kernel = program.kernels.add({names.take(name + "_compare"),
                                               {kLanes, 1, 1},
                                               compare_and_copy(type, copy_type, origin),
                                               origin});
  return {.kernel = kernel,
          .buffers = {watched, copy, counter},
          .size = {ceil_div(element_count(type.shape), kElementsPerWorkgroup), 1, 1}};
}

}  // namespace

void add_change_counters(Program& program) {
  std::optional<FreshNames> names;
  for_each_step_list(program.steps, [&](Steps& steps) {
    Steps result;
    for (Step& step : steps) {
      if (auto* repeat = std::get_if<Repeat>(&step.action)) {
        for (BufferId& watched : repeat->until_unchanged) {
          if (is_small(program.buffers[watched].type)) continue;
          if (!names) names.emplace(program);
          const Launch comparison = add_comparison(program, *names, watched, step.origin);
          result.push_back({comparison, step.origin});  // Makes the first copy.
          repeat->body.push_back({comparison, step.origin});
          watched = comparison.buffers.back();
        }
      }
      result.push_back(std::move(step));
    }
    steps = std::move(result);
  });
}

}  // namespace vyre
