// A Program: buffers, kernels, and the steps that run in order.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/function.h"
#include "support/bytes.h"
#include "support/error.h"

namespace vyre {

enum class BufferId : std::uint32_t {};
enum class KernelId : std::uint32_t {};

enum class Role : std::uint8_t { In, Out, InOut, Temp, Const };
constexpr bool is_input(Role role) { return role == Role::In || role == Role::InOut; }
constexpr bool is_output(Role role) { return role == Role::Out || role == Role::InOut; }
constexpr bool is_writable(Role role) { return role != Role::In && role != Role::Const; }
std::string_view name_of(Role role);  // Its keyword.

struct RowRange {
  Dim begin;
  Dim end;
};

struct Buffer {
  std::string name;  // An identifier, unique among buffers, dimensions and kernels.
  Role role = Role::Temp;
  TensorType type;
  Bytes data;                     // Of a constant.
  std::string tensor_name;        // From `from "..."`: its name in a file of many tensors.
  std::optional<RowRange> range;  // Of an output: the part of its first axis that is the result.
  Origin origin;
  // An `out` or `temp` starts each run as zero. Cleared by the compiler, never by a file, when the
  // whole buffer is written before it is read.
  bool needs_fill = true;
};

struct Dimension {
  std::string name;
  // Set for a length that the run decides (`_`): the u32 scalar `temp` in which one launch stores
  // it. While that launch runs, the dimension is the room available; afterwards, the length.
  // Also set, to a u32 scalar `in`, for a size that an input gives (see producers.h).
  std::optional<BufferId> length;
};

using Extent3 = std::array<std::uint32_t, 3>;

struct Kernel {
  std::string name;
  Extent3 workgroup = {1, 1, 1};
  Function function;
  Origin origin;

  std::uint32_t lanes() const { return workgroup[0] * workgroup[1] * workgroup[2]; }
};

// A tensor, or a scalar known before the run. A Dim is a u32.
using Operand = std::variant<BufferId, Literal, Dim>;

using AttributeValue = std::variant<bool, std::int64_t, double, Scalar, Shape>;
struct Attribute {
  std::string name;
  AttributeValue value;
};

// result = op(operands, attributes). The result may also be an operand; it is then read first.
struct Call {
  std::string op;
  std::vector<Operand> operands;
  std::vector<Attribute> attributes;  // All that the op declares, in its order.
  BufferId result{};
};

// The tensor primitives, alone or fused: `body` runs at every point of `domain`, in no order.
//
// Index(axis) gives the point, so loads and stores spell any index map. A reduction instruction
// gives every point of a row (the points that differ only on the reduced axis) the same result. A
// load or store whose operands do not vary along the row happens once a row, even for an empty
// one. Accesses to buffers and reductions stand outside every scope. A buffer that is both read and
// written has its loads first, and one list of indices for all its accesses. There are no kernel
// effects: no ids, shared memory, atomics, subgroup ops, barriers, reports or Return.
struct Group {
  Shape domain;
  std::optional<std::uint32_t> reduced_axis;
  Function body;
  std::vector<BufferId> buffers;  // For the body's buffer memories, whose types they have.
};

struct Launch {
  enum class Kind : std::uint8_t {
    Inferred,  // Over the elements of the largest buffer.
    Over,      // One lane for each point of `size`, and tail lanes to fill the workgroups.
    Grid,      // `size` workgroups.
    Indirect,  // As many workgroups as the first three u32 of `grid_buffer` say.
  };

  KernelId kernel{};
  std::vector<BufferId> buffers;  // For the kernel's buffer memories, whose types they have.
  Kind kind = Kind::Grid;
  std::array<Dim, 3> size = {1, 1, 1};
  BufferId grid_buffer{};
};

struct Step;
using Steps = std::vector<Step>;

// Runs `body` `count` times. With buffers to watch, it stops after the first round that leaves
// their bytes as they were, and `count` is a bound that fails the run when it is reached.
struct Repeat {
  Dim count;
  std::vector<BufferId> until_unchanged;
  Steps body;
};

// Runs `if_less` when left < right, and `otherwise` when not.
struct Branch {
  Dim left;
  Dim right;
  Steps if_less;
  Steps otherwise;
};

// Exchanges the contents of two writable buffers of one type.
struct Swap {
  BufferId first{};
  BufferId second{};
};

struct Step {
  std::variant<Call, Group, Launch, Repeat, Branch, Swap> action;
  Origin origin;
};

// A way in which a run can fail while a kernel is running.
struct Fault {
  enum class Kind : std::uint8_t {
    Load,
    Store,
    Atomic,
    Assert
  };  // The first three: out of bounds.

  Kind kind = Kind::Load;
  std::string subject;  // The name of the buffer or array, or the text of the assert.
  Origin origin;
};

struct Program {
  std::vector<Dimension> dimensions;  // The free ones.
  Table<BufferId, Buffer> buffers;
  Table<KernelId, Kernel> kernels;
  Steps steps;
  Table<RegionId, Region> regions = {Region{}};
  Table<FileId, std::string> files = {std::string()};  // Relative to the main file's folder.

  // Added by legalisation, and never in a file: a kernel reports faults[k] by storing 1 in word k
  // of the status buffer.
  std::vector<Fault> faults;
  std::optional<BufferId> status;

  std::optional<BufferId> find_buffer(std::string_view name) const;
  const Dimension* find_dimension(std::string_view name) const;
  TensorType type_of(const Operand& operand) const;
  std::string region_path(RegionId region) const;  // "softmax/exp"
  SourcePosition position_of(const Origin& origin) const;
};

// Visits every step, nested ones too, each before its children.
void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit);
void for_each_step(Steps& steps, const std::function<void(Step&)>& visit);
// Visits `steps` and every nested list, each after its children. `visit` may change the list.
void for_each_step_list(Steps& steps, const std::function<void(Steps&)>& visit);
// Visits every kernel's function and every group's body.
void for_each_function(Program& program, const std::function<void(Function&)>& visit);

// Visits each buffer that the step itself names, without those of its children. These two are the
// only code that lists a step's buffers, so that no pass can miss one.
void for_each_buffer(Step& step, const std::function<void(BufferId&)>& visit);
void for_each_use(const Program& program, const Step& step,
                  const std::function<void(BufferId, Usage)>& visit);

}  // namespace vyre
