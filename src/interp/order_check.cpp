#include "interp/order_check.h"

#include <algorithm>
#include <array>

#include "interp/executor.h"
#include "interp/kernel_runner.h"
#include "interp/phrases.h"

namespace vyre::interp {
namespace {

constexpr std::size_t kMostSuspects = 5;

std::vector<SourcePosition> find_suspects(const Program& program) {
  std::vector<SourcePosition> suspects;
  for (const Kernel& kernel : program.kernels) {
    for (const ValueId id : order_sensitive_atomics(kernel.function)) {
      if (suspects.size() == kMostSuspects) return suspects;
      suspects.push_back(program.position_of(kernel.function[id].origin));
    }
  }
  return suspects;
}

// "y[3] is 1, but 2", if they differ.
std::optional<std::string> first_difference(const NamedTensor& named, const Tensor& other) {
  const Tensor& tensor = named.tensor;
  if (tensor.shape != other.shape) {
    return fmt::format("'{}' has {}, but {}", named.name, counted(tensor.count(), "element"),
                       other.count());
  }
  if (tensor.data == other.data) return std::nullopt;
  const std::span<const std::byte> bytes = tensor.data.span();
  const auto byte = std::mismatch(bytes.begin(), bytes.end(), other.data.data()).first;
  const std::uint64_t offset =
      static_cast<std::uint64_t>(byte - bytes.begin()) / size_of(tensor.element);
  return fmt::format("{} is {}, but {}", element_name(named.name, tensor.shape, offset),
                     to_string(tensor.at(offset)), to_string(other.at(offset)));
}

}  // namespace

void check_atomic_order(const Journal& first, const Tensors& inputs, const DimValues& dims,
                        const Tensors& outputs) {
  const std::vector<SourcePosition> suspects = find_suspects(first.program);
  if (suspects.empty()) return;
  InterpreterOptions options = {
      .run = first.options.run, .check = true, .interrupt = first.options.interrupt};
  options.run.bench = false;
  // A lane that waits for one that has not been promised a turn would otherwise wait for ever.
  options.max_steps =
      std::max(first.options.max_steps.value_or(0), 16 * first.most_steps + (1 << 20));

  // A shuffle and its reverse put every two lanes in both orders.
  const std::array<std::pair<Mode, bool>, 3> runs = {
      {{Mode::Normal, !first.options.reverse}, {Mode::Scrambled, false}, {Mode::Scrambled, true}}};
  for (const auto& [mode, reverse] : runs) {
    options.reverse = reverse;
    const std::string_view order =
        mode == Mode::Normal ? "in the opposite order" : "in a shuffled order";
    Journal journal(first.program, options, mode);
    Tensors again;
    try {
      again = run_program(journal, inputs, dims).outputs;
    } catch (Error& error) {
      if (error.status != ExitStatus::CheckFailed || (options.interrupt && *options.interrupt))
        throw;
      error.message = fmt::format("the run depends on the order of atomics: with lanes {}, {}",
                                  order, error.message);
      if (journal.was_stopped) {
        error.remedy = "a lane may wait only on a workgroup that drew an earlier atomic ticket";
      }
      throw;
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const std::optional<std::string> difference = first_difference(outputs[k], again[k].tensor);
      if (!difference) continue;
      Error error = check_failed("the result depends on the order of atomics: {} with lanes {}",
                                 *difference, order)
                        .at(suspects[0]);
      for (const SourcePosition& suspect : std::span(suspects).subspan(1)) {
        error.notes.push_back({"the order of this atomic can show too", suspect});
      }
      throw std::move(error).with_remedy(
          "let no output depend on which lane came first; sort or reduce what the atomics placed");
    }
  }
}

}  // namespace vyre::interp
