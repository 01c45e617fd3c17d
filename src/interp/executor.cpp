#include "interp/executor.h"

#include <cstring>
#include <unordered_map>

#include "interp/group_runner.h"
#include "interp/kernel_runner.h"

namespace vyre::interp {
namespace {

std::vector<std::uint32_t> evaluate_all(const std::vector<Dim>& dims, const DimValues& values) {
  std::vector<std::uint32_t> numbers;
  numbers.reserve(dims.size());
  for (const Dim& dim : dims) numbers.push_back(dim.evaluate(values));
  return numbers;
}

class Interpreter final : public Executor {
 public:
  explicit Interpreter(Journal& journal) : program_(journal.program), journal_(&journal) {}

  void allocate(Slot slot, std::size_t size) override {
    block(slot) = {};
    block(slot) = Bytes::zeros(size);
    if (!is_sampling()) std::fill_n(block(slot).data(), size, kPoison);
  }

  void upload(Slot slot, const Bytes& data, bool writable) override {
    block(slot) = writable ? Bytes::copy_of(data.span()) : data;
  }

  void zero(Slot slot) override {
    // Fresh pages cost nothing until they are touched.
    if (is_sampling()) return allocate(slot, block(slot).size());
    std::fill_n(block(slot).data(), block(slot).size(), std::byte{0});
  }

  void copy(Slot to, Slot from) override {
    std::copy_n(blocks_[from].data(), blocks_[from].size(), blocks_[to].data());
  }

  Bytes read(Slot slot, std::size_t offset, std::size_t size) override {
    return block(slot).slice(offset, size);
  }

  void begin_step(const Step& step, const DimValues& dims) override {
    const std::atomic<bool>* interrupt = journal_->options.interrupt;
    if (std::holds_alternative<Repeat>(step.action) && interrupt != nullptr && *interrupt) {
      throw check_failed("this repeat was interrupted");
    }
    step_ = &step;
    dims_ = &dims;
  }

  void launch(const Dispatch& dispatch) override {
    const Kernel& kernel = program_.kernels[dispatch.kernel];
    const std::vector<BufferId>& buffers = std::get<Launch>(step_->action).buffers;
    run_kernel(kernels_.try_emplace(&kernel, kernel).first->second, dispatch.grid,
               bind(kernel.function, buffers, dispatch.buffers), *journal_);
  }

  void run_group(const Group& group, std::span<const Slot> slots) override {
    const std::string path = program_.region_path(step_->origin.region);
    interp::run_group(groups_.try_emplace(&group, group).first->second,
                      evaluate_all(group.domain, *dims_),
                      path.empty() ? "a group" : fmt::format("'{}'", path),
                      bind(group.body, group.buffers, slots), *journal_);
  }

  std::vector<Fault> take_faults() override { return journal_->take_faults(); }
  void begin_attempt() override { journal_->begin_attempt(); }
  void end_attempt(bool kept) override { journal_->end_attempt(kept); }

  // The timed runs print and count nothing.
  std::vector<double> time(const std::function<void()>& run, bool replayable) override {
    const InterpreterOptions quiet = {.reverse = journal_->options.reverse,
                                      .interrupt = journal_->options.interrupt};
    Journal unread(program_, quiet, Mode::Normal);
    Journal* const kept = std::exchange(journal_, &unread);
    std::vector<double> times = Executor::time(run, replayable);
    journal_ = kept;
    return times;
  }

 private:
  bool is_sampling() const { return journal_->mode == Mode::Sampled; }

  Bytes& block(Slot slot) {
    if (!blocks_.contains(slot)) blocks_.resize(index_of(slot) + 1);
    return blocks_[slot];
  }

  Bindings bind(const Function& function, std::span<const BufferId> buffers,
                std::span<const Slot> slots) {
    Bindings bindings = {.words = evaluate_all(function.dims, *dims_)};
    for (const Memory& memory : function.memories) {
      MemoryView view = {memory.name, evaluate_all(memory.type.shape, *dims_), 1};
      for (const std::uint32_t extent : view.shape) view.count *= extent;
      if (memory.space == Space::Buffer) {
        const std::size_t position = bindings.views.size();
        const Bytes& bytes = block(slots[position]);
        view.name = program_.buffers[buffers[position]].name;
        view.data = bytes.data();
        view.is_status = buffers[position] == program_.status;
        if (view.count * size_of(memory.type.element) > bytes.size()) {
          internal_error(fmt::format("a step takes '{}' to be larger than it is", view.name));
        }
      }
      bindings.views.add(std::move(view));
    }
    return bindings;
  }

  const Program& program_;
  Journal* journal_;
  Table<Slot, Bytes> blocks_;
  const Step* step_ = nullptr;
  const DimValues* dims_ = nullptr;
  std::unordered_map<const Kernel*, KernelPlan> kernels_;
  std::unordered_map<const Group*, GroupPlan> groups_;
};

}  // namespace

RunResult run_program(Journal& journal, const Tensors& inputs, const DimValues& dims) {
  Interpreter interpreter(journal);
  try {
    return execute(journal.program, inputs, dims, interpreter, journal.options.run);
  } catch (Error& error) {
    journal.end_attempt(true);
    journal.explain(error);
    throw;
  }
}

}  // namespace vyre::interp
