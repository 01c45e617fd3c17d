// The buffers of a run, as an Executor holds them.
#pragma once

#include <optional>
#include <vector>

#include "ir/execute.h"

namespace vyre {

// A buffer gets its memory and first contents when a run first uses it, so one that only an untaken
// branch names costs nothing, and one whose length the run decides waits for it. A later run finds
// the same memory again, and so allocates nothing.
class BufferStore {
 public:
  BufferStore(const Program& program, const Tensors& inputs, const DimValues& dims,
              Executor& executor);

  // Without `restore_inouts`, they keep what the last run left in them.
  void begin_run(bool restore_inouts);

  Slot slot(BufferId buffer);
  Bytes read(BufferId buffer, std::size_t offset, std::size_t size);
  Bytes read(BufferId buffer);
  void swap(BufferId first, BufferId second);

  bool is_in_use(BufferId buffer) const { return buffers_[buffer].in_use; }
  // The next use of an `out` or `temp` finds it as new, at the size that it then has.
  void reset(BufferId buffer) { buffers_[buffer].in_use = false; }

  // `restore` gives the buffer the contents that it had at `save`.
  void save(BufferId buffer);
  void restore(BufferId buffer);

 private:
  struct State {
    Slot slot{};
    bool in_use = false;
    const Bytes* first_contents = nullptr;  // Of an input or a constant.
    std::optional<Slot> saved;
    std::optional<Slot> original;  // An inout's input, kept for later runs.
  };

  void fill(BufferId buffer);
  void upload(Slot slot, BufferId buffer);
  void allocate(Slot slot, std::size_t size);

  const Program& program_;
  const DimValues& dims_;  // Changes as the run decides lengths.
  Executor& executor_;
  Table<BufferId, State> buffers_;
  Table<Slot, std::optional<std::size_t>> sizes_;  // Nothing until the slot has memory.
  bool restore_inouts_ = false;
};

}  // namespace vyre
