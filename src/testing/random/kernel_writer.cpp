#include "testing/random/kernel_writer.h"

#include <fmt/format.h>

#include "testing/random/expressions.h"

namespace vyre::testing {

void KernelWriter::choose_launch() {
  const Extent3 shapes[] = {{1, 1, 1},  {7, 1, 1},  {32, 1, 1}, {32, 1, 1}, {33, 1, 1}, {64, 1, 1},
                            {64, 1, 1}, {96, 1, 1}, {8, 4, 1},  {16, 6, 1}, {3, 5, 1},  {4, 4, 4}};
  workgroup_ = random_.pick(shapes);
  lanes_ = workgroup_[0] * workgroup_[1] * workgroup_[2];
  allows_out_of_bounds_ = random_.one_in(5);
  has_tail_ = workgroup_[2] == 1 && random_.one_in(3);
  const std::uint32_t x = 1 + random_.below(has_tail_ ? 3 * workgroup_[0] : 3);
  const std::uint32_t y = 1 + random_.below(has_tail_ ? 9 : 2);
  if (has_tail_ && workgroup_[1] == 1) {
    // Only the free dimension that this input brings is used.
    declarations_ = "in extent: u8[m]\n";
    other_inputs_ = fmt::format("//! in extent[{}] = 0\n", x);
    slots_ = "m";
    slot_ = "global_id.x";
    launch_ = "over m";
    return;
  }
  if (has_tail_) {
    slots_ = std::to_string(x * y);
    slot_ = fmt::format("global_id.x + {} * global_id.y", x);
    launch_ = fmt::format("over ({}, {})", x, y);
    return;
  }
  const std::uint32_t z = random_.one_in(4) ? 2 : 1;
  slots_ = std::to_string(x * y * z * lanes_);
  slot_ = fmt::format("local_index + {} * (group_id.x + {} * (group_id.y + {} * group_id.z))",
                      lanes_, x, y);
  launch_ = fmt::format("grid({}, {}, {})", x, y, z);
}

std::string KernelWriter::assemble() {
  const std::uint32_t length = random_.pick({32, 37, 64, 101});
  std::string inputs = allows_out_of_bounds_ ? "//! run --allow-oob\n" : "";
  for (const Scalar type : input_types_) {
    declarations_ += fmt::format("in x_{0}: {0}[n]\n", name_of(type));
    inputs +=
        fmt::format("//! in x_{}[{}] = noise({})\n", name_of(type), length, random_seed(random_));
  }
  for (const auto& [type, columns] : columns_) {
    declarations_ += fmt::format("out y_{0}: {0}[{1}, {2}]\n", name_of(type), slots_, columns);
  }
  const std::string launch = fmt::format("launch k {}\n", launch_);
  return fmt::format("{}\n{}kernel k workgroup({}) {{\n{}}}\n{}\n{}{}", declarations_, functions_,
                     fmt::join(workgroup_, ", "), body_,
                     random_.one_in(8) ? "repeat 2 {\n  " + launch + "}\n" : launch, inputs,
                     other_inputs_);
}

Value KernelWriter::define(Scalar type, Uniformity uniformity, const std::string& expression) {
  values_.push_back({fresh("v"), type, uniformity});
  line(fmt::format("let {}: {} = {}", values_.back().name, name_of(type), expression));
  return values_.back();
}

Value KernelWriter::value(Scalar type, Uniformity limit) {
  if (!random_.one_in(6)) {
    for (int pass = 0; pass < 2; ++pass) {
      const auto found = std::find_if(values_.rbegin(), values_.rend(), [&](const Value& each) {
        return each.type == type && each.uniformity <= limit &&
               (pass > 0 || random_.one_in(each.used ? 4 : 2));
      });
      if (found == values_.rend()) continue;
      found->used = true;
      return *found;
    }
    if (limit == Uniformity::Lane) return load(type);
  }
  return {random_literal(random_, type), type, Uniformity::Workgroup};
}

Value KernelWriter::index(const std::string& extent, std::uint32_t width) {
  Value result = value(kIndex);
  if (allows_out_of_bounds_ && random_.one_in(2)) {
    if (!random_.one_in(3)) result.name = fmt::format("{} % ({} + 3)", result.name, extent);
  } else if (width == 1) {
    result.name = fmt::format("{} % {}", result.name, extent);
  } else if (random_.one_in(2)) {
    result.name = fmt::format("{0} % ({1} / {2}) * {2}", result.name, extent, width);
  } else {
    result.name = fmt::format("{} % ({} - {})", result.name, extent, width - 1);
  }
  return result;
}

std::string KernelWriter::output(Scalar type) {
  columns_.try_emplace(type, kWorkColumns);
  return fmt::format("y_{}", name_of(type));
}

void KernelWriter::keep_values() {
  for (std::size_t i = scopes_.back().first_value; i < values_.size(); ++i) {
    const Value& kept = values_[i];
    if (kept.used && !kept.is_variable && !random_.one_in(4)) continue;
    const std::string buffer = output(kept.type);
    line(fmt::format("{}[slot, {}] = {}", buffer, columns_[kept.type]++, kept.name));
  }
}

std::string KernelWriter::input(Scalar type) {
  input_types_.insert(type);
  return fmt::format("x_{}", name_of(type));
}

Value KernelWriter::load(Scalar type) {
  // A lane's own element, or its neighbour's, is what back ends turn into vector loads.
  Value at = {fmt::format("(slot + {}) % n", random_.below(40))};
  if (values_.size() > types_.size() && random_.one_in(2)) at = index("n");
  return define(type, has_tail_ ? Uniformity::Lane : at.uniformity,
                fmt::format("{}[{}]", input(type), at.name));
}

}  // namespace vyre::testing
