// Runs the steps of a Program on an Executor. The walk is written once, so back ends can differ
// only in how they hold memory and run a kernel.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/program.h"
#include "ir/tensor.h"

namespace vyre {

// Names a block of an executor's memory. Slots are small numbers; `swap` changes which slot holds
// which buffer.
enum class Slot : std::uint32_t {};

struct Dispatch {
  KernelId kernel{};
  std::span<const Slot> buffers;         // For the kernel's buffer memories.
  std::span<const std::uint32_t> words;  // The values of the kernel's Function::dims.
  Extent3 grid{};                        // No axis is 0.
};

// A back end with one Program loaded. Calls take effect in order; only `read` need wait for them.
class Executor {
 public:
  virtual ~Executor() = default;

  // These two replace what the slot held. Sizes may be 0.
  virtual void allocate(Slot slot, std::size_t size) = 0;  // Contents unspecified.
  // The executor may use `data` in place; it is written to only if `writable`.
  virtual void upload(Slot slot, const Bytes& data, bool writable) = 0;

  virtual void zero(Slot slot) = 0;
  virtual void copy(Slot to, Slot from) = 0;  // Of equal size.
  // May be a view that later calls change. It outlives the executor.
  virtual Bytes read(Slot slot, std::size_t offset, std::size_t size) = 0;
  virtual void launch(const Dispatch& dispatch) = 0;

  // Announces the step that the next launch or group belongs to, and the dimensions in force.
  virtual void begin_step(const Step& /*step*/, const DimValues& /*dims*/) {}
  // Only the interpreter runs groups, and finds faults without a status buffer. It gives the
  // faults since the last call, each site once.
  virtual void run_group(const Group& group, std::span<const Slot> buffers);
  virtual std::vector<Fault> take_faults() { return {}; }
  // A step that decides a length may turn out to need more room. These bracket each attempt, so
  // that what a discarded one printed or counted can be dropped.
  virtual void begin_attempt() {}
  virtual void end_attempt(bool /*kept*/) {}

  // Samples of the device time, in microseconds, of the calls that `run` makes. If `replayable`,
  // it makes the same calls each time and never reads or allocates. By default, the wall clock.
  virtual std::vector<double> time(const std::function<void()>& run, bool replayable);
};

struct RunOptions {
  bool allow_out_of_bounds = false;
  std::optional<std::uint64_t> max_output_bytes;
  bool bench = false;  // After the run, time more of them.
};

struct RunResult {
  Tensors outputs;            // In the order of outputs_of.
  std::vector<Fault> faults;  // Those that allow_out_of_bounds let pass.
  std::vector<double> times_us;
};

// The error that a fault is reported as, on every back end.
Error describe_fault(const Program& program, const Fault& fault);

// The Program has no Call, and only Grid and Indirect launches. `dims` comes from bind_dimensions.
// A fault throws a failed check that names the buffer or assert, and its line.
RunResult execute(const Program& program, const Tensors& inputs, const DimValues& dims,
                  Executor& executor, const RunOptions& options = {});

}  // namespace vyre
