// What the functions of one module share while they are printed.
#pragma once

#include <map>
#include <set>

#include "emit/spirv/module.h"
#include "emit/spirv/spirv.h"

namespace vyre::spirv {

struct EntryPoint {
  const Kernel* kernel = nullptr;
  Interface interface;
  Id function = 0;
  std::map<MemoryId, Id> shared_arrays;
  std::set<Id> globals;  // The variables that it uses.
};

struct Context {
  explicit Context(const Options& options);

  Id push_constant(Code& code, std::size_t word) const;
  Id argument_word(Code& code, std::uint32_t position) const;
  Id builtin(Code& code, spv::BuiltIn which, std::uint32_t width = 1);
  Id setting(shader::Setting which);
  // The function for an exact_routine, which is printed after the kernels.
  Id routine(const shader::FloatCall& call);

  const Options& options;
  Module module;
  Id push_constants;
  EntryPoint entry;  // The one being printed.
  std::map<shader::FloatCall, Id> routines;
};

// Prints a kernel's body or a routine, after expand_instructions, as the function `id`.
void print_function(Context& context, const Function& function, Id id,
                    spv::FunctionControlMask control);

// An instruction whose Effect is None, apart from leaves, Pack and Extract. `operand` is the type
// of the last operand.
Id print_arithmetic(Code& code, Op op, Scalar result, Scalar operand, const Words& operands);

// Prints the accesses of one function. A value is a list of elements.
class MemoryPrinter {
 public:
  // Adds to the function's first block.
  MemoryPrinter(Context& context, const Function& function, Code& code);

  Words load(const Inst& inst, Id index);
  void store(const Inst& inst, Id index, const Words& elements);
  Id atomic(const Inst& inst, Id index, const Words& values);
  void barrier();

 private:
  // An array is a variable. Anything else is reached by its address.
  struct Place {
    spv::StorageClass storage = spv::StorageClassPhysicalStorageBuffer;
    Id base = 0;
    Id element_type = 0;  // Of an array.
    bool read_only = false;

    bool is_array() const { return storage != spv::StorageClassPhysicalStorageBuffer; }
  };

  Id argument_address(std::uint32_t position);
  Id scratch_address();
  Place array_for(MemoryId id);
  Id piece_type(std::uint32_t bytes);
  Id element_pointer(const Place& place, Id index, std::uint32_t step);
  Id piece_pointer(const Inst& inst, Id index, Id type);
  Words access_operands(const Inst& inst, std::uint32_t alignment) const;
  Id to_memory(Scalar scalar, Id value);
  Id from_memory(Scalar scalar, Id word);
  void split_piece(Scalar scalar, Id piece, std::uint32_t bytes, Words& elements);
  Id join_piece(Scalar scalar, std::span<const Id> elements);

  Context& context_;
  Module& module_;
  const Function& function_;
  Code& code_;
  Table<MemoryId, Place> places_;
  bool synchronises_;
};

}  // namespace vyre::spirv
