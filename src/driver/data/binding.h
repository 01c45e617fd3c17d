// What `-i`, `-o` and `--expect` say: where the data of a buffer comes from, or goes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "ir/tensor.h"
#include "support/file.h"

namespace vyre {

enum class DataFormat : std::uint8_t { Npy, Raw, Tsv, Csv, Values, Random };

struct Binding {
  std::string name;
  BufferId buffer{};
  DataFormat format = DataFormat::Npy;
  std::string text;  // Without its prefix: a path, "-", the values, or a random tensor's shape.

  bool is_file() const { return format != DataFormat::Values && format != DataFormat::Random; }
  bool is_binary() const { return format == DataFormat::Npy || format == DataFormat::Raw; }
};

// A dump is an output that may be any buffer.
enum class BindingUse : std::uint8_t { Input, Output, Expectation, Dump };

// Reads arguments of the form NAME=[FORMAT:]FILE, NAME=VALUES or NAME=random:SHAPE[:SEED], without
// opening any file. An unknown or repeated name, and an unknown format, are bad input.
std::vector<Binding> parse_bindings(const Program& program, std::span<const std::string> arguments,
                                    BindingUse use);

// Raw files and flat lists have no shape of their own. They take the buffer's, with the dimensions
// that the other inputs give and at most one more that their length decides.
Tensors read_inputs(const Program& program, std::span<const Binding> bindings);

// Data without a shape of its own is read as a vector; see shaped_like.
Tensor read_expectation(const Program& program, const Binding& binding);
// `expected` in the shape of `actual`, if it has none of its own and as many elements.
Tensor shaped_like(Tensor expected, const Binding& binding, const Tensor& actual);

void write_tensor(const Tensor& tensor, DataFormat format, OutputFile& file);

}  // namespace vyre
