#include "ir/execute.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <limits>
#include <tuple>
#include <unordered_map>

#include "ir/buffer_store.h"
#include "ir/launch_plan.h"
#include "ir/located.h"
#include "ir/producers.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

constexpr std::uint64_t kMaxElements = std::numeric_limits<std::uint32_t>::max();

std::uint32_t word_at(const Bytes& bytes, std::size_t position) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes.data() + position * sizeof word, sizeof word);
  return word;
}

// Source order, so that the fault reported does not depend on which one a back end met first.
void sort_faults(const Program& program, std::vector<Fault>& faults) {
  const auto key = [&](const Fault& fault) {
    const Origin& at = fault.origin;
    return std::tuple(at.line == 0, at.file != FileId::Main,
                      std::string_view(program.files[at.file]), at.line, at.column, fault.kind,
                      std::string_view(fault.subject));
  };
  std::sort(faults.begin(), faults.end(),
            [&](const Fault& a, const Fault& b) { return key(a) < key(b); });
  faults.erase(std::unique(faults.begin(), faults.end(),
                           [&](const Fault& a, const Fault& b) { return key(a) == key(b); }),
               faults.end());
}

class Run {
 public:
  Run(const Program& program, const Tensors& inputs, DimValues dims, Executor& executor,
      const RunOptions& options)
      : program_(program),
        options_(options),
        executor_(executor),
        dims_(std::move(dims)),
        store_(program, inputs, dims_, executor) {
    for (const NamedTensor& input : inputs) input_bytes_ += input.tensor.data.size();
  }

  RunResult complete() {
    clear_lengths();
    check_output_size(false);
    run_all(false);
    check_faults();
    RunResult result = {.outputs = read_outputs(), .faults = faults_};
    if (options_.bench) {
      // Restoring an inout would be timed too, so it is done only where its contents can change
      // which steps run.
      const bool replayable = !needs_host_;
      result.times_us = executor_.time([&] { run_all(!replayable); }, replayable);
    }
    return result;
  }

 private:
  // What a launch needs of the dimensions, worked out once however often it is repeated.
  struct Sizes {
    Extent3 grid{};
    std::optional<std::vector<std::uint32_t>> words;
  };

  using Length = Producer::Length;

  void set_length(const Dimension& dimension, std::uint32_t value) {
    dims_[dimension.name] = value;
    sizes_.clear();
  }

  void clear_lengths() {
    for (const Dimension& dimension : program_.dimensions) {
      if (run_decides(program_, dimension)) set_length(dimension, 0);
    }
  }

  void run_all(bool restore_inouts) {
    clear_lengths();
    store_.begin_run(restore_inouts);
    run(program_.steps);
    // An output that no step touched is still zeroed, or handed back.
    for (const BufferId id : outputs_) store_.slot(id);
  }

  void run(const Steps& steps) {
    for (const Step& step : steps) {
      located(program_, step.origin, [&] {
        const auto producer = producers_.find(&step);
        producer == producers_.end() ? perform(step) : produce(step, producer->second);
      });
    }
  }

  void perform(const Step& step) {
    std::visit(Overloaded{[](const Call&) { internal_error("an op call was not expanded"); },
                          [&](const Group& group) {
                            bind(group.buffers);
                            executor_.begin_step(step, dims_);
                            executor_.run_group(group, slots_);
                          },
                          [&](const Launch& launch) { dispatch(step, launch); },
                          [&](const Repeat& repeat) { loop(step, repeat); },
                          [&](const Branch& branch) {
                            const Dim lead = (branch.left - branch.right).substitute(dims_);
                            run(lead.offset() < 0 ? branch.if_less : branch.otherwise);
                          },
                          [&](const Swap& swap) { store_.swap(swap.first, swap.second); }},
               step.action);
  }

  void bind(const std::vector<BufferId>& buffers) {
    slots_.clear();
    for (const BufferId id : buffers) slots_.push_back(store_.slot(id));
  }

  void dispatch(const Step& step, const Launch& launch) {
    const Kernel& kernel = program_.kernels[launch.kernel];
    const auto [entry, is_new] = sizes_.try_emplace(&launch);
    Sizes& sizes = entry->second;
    if (launch.kind == Launch::Kind::Indirect) {
      needs_host_ = true;
      const Bytes words = store_.read(launch.grid_buffer, 0, sizeof(Extent3));
      sizes.grid = {word_at(words, 0), word_at(words, 1), word_at(words, 2)};
    } else if (launch.kind != Launch::Kind::Grid) {
      internal_error("a launch was not resolved");
    } else if (is_new) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        sizes.grid[axis] = launch.size[axis].evaluate(dims_);
      }
    }
    if (std::find(sizes.grid.begin(), sizes.grid.end(), 0U) != sizes.grid.end()) return;
    check_grid(kernel, sizes.grid);
    if (!sizes.words) {
      sizes.words.emplace();
      for (const Dim& dim : kernel.function.dims) sizes.words->push_back(dim.evaluate(dims_));
    }
    bind(launch.buffers);
    executor_.begin_step(step, dims_);
    executor_.launch({launch.kernel, slots_, *sizes.words, sizes.grid});
  }

  // Each round is announced, so that one that launches nothing can still be interrupted.
  void loop(const Step& step, const Repeat& repeat) {
    const std::uint32_t count = repeat.count.evaluate(dims_);
    if (repeat.until_unchanged.empty()) {
      for (std::uint32_t round = 0; round < count && !repeat.body.empty(); ++round) {
        executor_.begin_step(step, dims_);
        run(repeat.body);
      }
      return;
    }
    needs_host_ = true;
    std::vector<Bytes> before;
    before.reserve(repeat.until_unchanged.size());
    for (const BufferId id : repeat.until_unchanged) {
      before.push_back(Bytes::copy_of(store_.read(id).span()));
    }
    for (std::uint32_t round = 0; round < count; ++round) {
      executor_.begin_step(step, dims_);
      run(repeat.body);
      if (!update(repeat.until_unchanged, before)) return;
    }
    check_faults();  // One of them is the likelier cause.
    throw check_failed("the buffers were still changing after {} round{}", count,
                       count == 1 ? "" : "s")
        .with_remedy("raise the bound, which also counts the last round, in which nothing changes");
  }

  // Brings the copies up to date, and tells whether any had to change.
  bool update(const std::vector<BufferId>& buffers, std::vector<Bytes>& copies) {
    bool changed = false;
    for (std::size_t k = 0; k < buffers.size(); ++k) {
      const Bytes now = store_.read(buffers[k], 0, copies[k].size());
      if (now == copies[k]) continue;
      std::memcpy(copies[k].data(), now.data(), now.size());
      changed = true;
    }
    return changed;
  }

  // The most rows that fit in `bytes` in every buffer that the producer fills.
  std::uint64_t rows_within(const Producer& producer, const Length& length, std::uint64_t bytes) {
    DimValues one_row = dims_;
    for (const Length& each : producer.lengths) one_row[each.dimension->name] = 1;
    std::uint64_t rows = kMaxElements;
    for (const BufferId id : length.rows) {
      const Buffer& buffer = program_.buffers[id];
      const std::uint64_t row = std::max<std::uint64_t>(byte_size(buffer, one_row), 1);
      rows = std::min({rows, bytes / row, kMaxElements * size_of(buffer.type.element) / row});
    }
    return rows;
  }

  void produce(const Step& step, const Producer& producer) {
    needs_host_ = true;
    collect_faults();
    // Little beside the inputs, yet enough that sparse results take one attempt.
    const std::uint64_t first_bytes = std::min(std::max<std::uint64_t>(input_bytes_ / 16, 1 << 16),
                                               options_.max_output_bytes.value_or(~0ULL));
    for (const Length& length : producer.lengths) {
      std::uint32_t& room = rooms_[length.dimension];
      if (room == 0) room = static_cast<std::uint32_t>(rows_within(producer, length, first_bytes));
    }
    std::map<BufferId, bool> was_in_use;
    for (const BufferId id : producer.written) {
      if (id == program_.status) continue;
      was_in_use[id] = store_.is_in_use(id);
      if (store_.is_in_use(id)) store_.save(id);
    }
    for (std::uint32_t attempts = 1; !attempt(step, producer, attempts); ++attempts) {
      take_faults();
      for (const auto& [id, saved] : was_in_use) saved ? store_.restore(id) : store_.reset(id);
    }
  }

  // False if a length needs more room, which it then has.
  bool attempt(const Step& step, const Producer& producer, std::uint32_t attempts) {
    for (const Length& length : producer.lengths) {
      set_length(*length.dimension, rooms_[length.dimension]);
      for (const BufferId id : program_.buffers.ids()) {
        if (mentions(program_.buffers[id].type.shape, length.dimension->name)) store_.reset(id);
      }
    }
    executor_.begin_attempt();
    perform(step);
    bool fits = true;
    for (const Length& length : producer.lengths) {
      const std::uint32_t count = word_at(store_.read(*length.dimension->length), 0);
      std::uint32_t& room = rooms_[length.dimension];
      set_length(*length.dimension, count);
      if (count <= room) continue;
      fits = false;
      // A kernel that stops counting when it is full asks for only a little more each time.
      const std::uint64_t doubled =
          std::min(std::uint64_t{room} * 2, rows_within(producer, length, ~0ULL));
      room = std::max(count, attempts == 1 ? 0 : static_cast<std::uint32_t>(doubled));
    }
    executor_.end_attempt(fits);
    check_output_size(false);
    return fits;
  }

  // Until the run is `complete`, an output that waits for a length may have no valid layout yet.
  void check_output_size(bool complete) const {
    std::uint64_t total = 0;
    for (const BufferId id : outputs_) {
      const Buffer& buffer = program_.buffers[id];
      try {
        total +=
            located(program_, buffer.origin, [&] { return output_layout(buffer, dims_); }).size;
      } catch (const Error&) {
        if (complete || producers_.empty()) throw;
      }
    }
    if (total <= options_.max_output_bytes.value_or(total)) return;
    throw bad_input("the outputs need {} bytes, and --max-output-bytes allows {}", total,
                    *options_.max_output_bytes);
  }

  Tensors read_outputs() {
    check_output_size(true);
    Tensors outputs;
    for (const BufferId id : outputs_) {
      const Buffer& buffer = program_.buffers[id];
      OutputLayout layout = output_layout(buffer, dims_);
      Bytes data = store_.read(id, layout.offset, layout.size);
      if (options_.bench) data = Bytes::copy_of(data.span());  // Later runs may change a view.
      outputs.push_back({buffer.name, {buffer.type.element, std::move(layout.shape), data}});
    }
    return outputs;
  }

  // Those since the last call.
  std::vector<Fault> take_faults() {
    std::vector<Fault> faults = executor_.take_faults();
    if (!program_.status || !store_.is_in_use(*program_.status)) return faults;
    const Bytes status = store_.read(*program_.status);
    for (std::size_t k = 0; k < program_.faults.size(); ++k) {
      if (word_at(status, k) != 0) faults.push_back(program_.faults[k]);
    }
    store_.reset(*program_.status);
    return faults;
  }

  void collect_faults() {
    for (Fault& fault : take_faults()) faults_.push_back(std::move(fault));
    sort_faults(program_, faults_);
  }

  void check_faults() {
    collect_faults();
    for (const Fault& fault : faults_) {
      if (fault.kind != Fault::Kind::Assert && options_.allow_out_of_bounds) continue;
      throw describe_fault(program_, fault);
    }
  }

  const Program& program_;
  const RunOptions& options_;
  Executor& executor_;
  DimValues dims_;
  BufferStore store_;
  std::vector<BufferId> outputs_ = outputs_of(program_);
  std::uint64_t input_bytes_ = 0;

  std::unordered_map<const Step*, Producer> producers_ = find_producers(program_);
  std::map<const Dimension*, std::uint32_t> rooms_;  // What each length was last given.
  std::unordered_map<const Launch*, Sizes> sizes_;
  std::vector<Slot> slots_;
  std::vector<Fault> faults_;
  bool needs_host_ = false;  // Whether the walk has depended on what a kernel wrote.
};

}  // namespace

void Executor::run_group(const Group& /*group*/, std::span<const Slot> /*buffers*/) {
  internal_error("a group was not scheduled");
}

std::vector<double> Executor::time(const std::function<void()>& run, bool /*replayable*/) {
  constexpr std::size_t kFewestSamples = 5;
  constexpr std::size_t kMostSamples = 1000;
  constexpr double kEnoughMicroseconds = 3e5;
  std::vector<double> samples;
  double total = 0;
  while (samples.size() < (total < kEnoughMicroseconds ? kMostSamples : kFewestSamples)) {
    const auto start = std::chrono::steady_clock::now();
    run();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    total += samples.emplace_back(taken.count());
  }
  return samples;
}

Error describe_fault(const Program& program, const Fault& fault) {
  SourcePosition position = program.position_of(fault.origin);
  if (fault.kind == Fault::Kind::Assert) {
    return check_failed("an assert failed{}{}", fault.subject.empty() ? "" : ": ", fault.subject)
        .at(std::move(position));
  }
  constexpr std::array<std::string_view, 3> kAccesses = {"a load from", "a store to",
                                                         "an atomic on"};
  return check_failed("{} '{}' is out of bounds", kAccesses[static_cast<std::size_t>(fault.kind)],
                      fault.subject)
      .at(std::move(position))
      .with_remedy("test the index first, or give --allow-oob to let such accesses pass");
}

RunResult execute(const Program& program, const Tensors& inputs, const DimValues& dims,
                  Executor& executor, const RunOptions& options) {
  return Run(program, inputs, dims, executor, options).complete();
}

}  // namespace vyre
