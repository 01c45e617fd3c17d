#include "driver/data/binding.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "driver/data/npy.h"
#include "driver/data/random.h"
#include "driver/data/text.h"

namespace vyre {
namespace {

struct FormatName {
  std::string_view prefix;
  std::string_view extension;
  std::optional<DataFormat> format;  // Nothing if it is known but not supported.
};

constexpr std::array<FormatName, 8> kFormats = {{
    {"npy:", ".npy", DataFormat::Npy},
    {"raw:", ".bin", DataFormat::Raw},
    {"tsv:", ".tsv", DataFormat::Tsv},
    {"csv:", ".csv", DataFormat::Csv},
    {"random:", "", DataFormat::Random},
    {"jsonl:", ".jsonl"},
    {"npz:", ".npz"},
    {"safetensors:", ".safetensors"},
}};

const FormatName* format_with_prefix(std::string_view text) {
  const auto* found = std::find_if(kFormats.begin(), kFormats.end(), [&](const FormatName& name) {
    return text.starts_with(name.prefix);
  });
  return found == kFormats.end() ? nullptr : found;
}

const FormatName* format_with_extension(std::string_view path) {
  const auto* found = std::find_if(kFormats.begin(), kFormats.end(), [&](const FormatName& name) {
    return !name.extension.empty() && path.ends_with(name.extension);
  });
  return found == kFormats.end() ? nullptr : found;
}

bool is_written(BindingUse use) { return use == BindingUse::Output || use == BindingUse::Dump; }

DataFormat supported(const FormatName& name, BindingUse use) {
  const bool is_table = name.format == DataFormat::Tsv || name.format == DataFormat::Csv;
  if (is_written(use)) {
    if (name.format == DataFormat::Random) throw bad_input("an output cannot be random");
    if (name.format) return *name.format;
    throw bad_input("writing {} files is not supported", name.extension)
        .with_remedy("use .npy, .bin, .tsv or .csv");
  }
  if (name.format && !is_table) return *name.format;
  throw bad_input("reading {} files is not supported", name.extension)
      .with_remedy("save each tensor as a .npy file, with numpy.save");
}

bool is_stream(const std::string& path) {
  if (path == "-" || path.starts_with("/dev/")) return true;
  return kind_of_file(path) == FileKind::Pipe;
}

// The format of an argument without a prefix.
DataFormat infer_format(const std::string& text, const TensorType& type, BindingUse use) {
  const bool is_bytes = type.element == Scalar::U8 && type.shape.size() == 1;
  const FormatName* named = format_with_extension(text);
  const bool is_values = !is_written(use) && named == nullptr && looks_like_values(text);
  if (is_bytes && !is_written(use)) {
    const bool is_list = is_values && text.find_first_of(",[") != std::string::npos;
    if (is_list && kind_of_file(text) == FileKind::Missing) return DataFormat::Values;
    if (named == nullptr || (use == BindingUse::Input && named->format != DataFormat::Npy)) {
      return DataFormat::Raw;
    }
  }
  if (named != nullptr) return supported(*named, use);
  if (is_values) return DataFormat::Values;
  if (is_stream(text)) return is_bytes ? DataFormat::Raw : DataFormat::Npy;
  throw bad_input("cannot tell the format of '{}' from its name", text)
      .with_remedy(
          is_written(use)
              ? "end it in .npy, .bin, .tsv or .csv, or start it with npy:, raw:, tsv: or csv:"
              : "end it in .npy or .bin, or start it with npy: or raw:");
}

bool serves(const Buffer& buffer, BindingUse use) {
  if (use == BindingUse::Dump) return true;
  return use == BindingUse::Input ? is_input(buffer.role) : is_output(buffer.role);
}

std::string_view noun(BindingUse use) {
  if (use == BindingUse::Dump) return "buffer";
  return use == BindingUse::Input ? "input" : "output";
}

std::string list_buffers(const Program& program, BindingUse use) {
  std::string names;
  for (const Buffer& buffer : program.buffers) {
    if (serves(buffer, use)) names += fmt::format("{}{}", names.empty() ? "" : ", ", buffer.name);
  }
  return names.empty() ? fmt::format("it has no {}s", noun(use))
                       : fmt::format("its {}s are: {}", noun(use), names);
}

Binding parse_binding(const Program& program, const std::string& argument, BindingUse use) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos) {
    if (const FormatName* named = format_with_extension(argument)) supported(*named, use);
    throw bad_input("'{}' does not say which {} it is for", argument, noun(use))
        .with_remedy(fmt::format("write NAME={}; {}", argument, list_buffers(program, use)));
  }
  Binding binding{.name = argument.substr(0, equals), .text = argument.substr(equals + 1)};
  const std::optional<BufferId> buffer = program.find_buffer(binding.name);
  if (!buffer || !serves(program.buffers[*buffer], use)) {
    throw bad_input("the program has no {} named '{}'", noun(use), binding.name)
        .with_remedy(list_buffers(program, use));
  }
  binding.buffer = *buffer;
  if (const FormatName* named = format_with_prefix(binding.text)) {
    binding.format = supported(*named, use);
    binding.text.erase(0, named->prefix.size());
  } else if (!binding.text.empty()) {
    binding.format = infer_format(binding.text, program.buffers[*buffer].type, use);
  }
  if (binding.text.empty() && binding.is_file()) throw bad_input("'{}' names no file", argument);
  return binding;
}

// Says which argument an error in `action` is about.
template <typename Action>
auto concerning(const Binding& binding, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    if (binding.is_file()) {
      error.position.file = binding.text == "-" ? "<stdin>" : binding.text;
    } else {
      error.message += fmt::format(", in the data for '{}'", binding.name);
    }
    throw;
  }
}

struct RandomRequest {
  std::optional<std::vector<std::uint64_t>> shape;
  std::uint64_t seed = 0;
};

RandomRequest parse_random(const Binding& binding) {
  std::string_view rest = binding.text;
  const auto malformed = [&] {
    return bad_input("cannot read 'random:{}'", binding.text)
        .with_remedy("write random:SHAPE or random:SHAPE:SEED, as in random:32768x1024:7");
  };
  const auto number = [&] {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc()) throw malformed();
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    return value;
  };
  const auto accept = [&](char token) {
    const bool found = rest.starts_with(token);
    rest.remove_prefix(found ? 1 : 0);
    return found;
  };

  RandomRequest request;
  if (!rest.empty() && !rest.starts_with(':')) {
    request.shape = {number()};
    while (accept('x')) request.shape->push_back(number());
  }
  if (accept(':')) {
    request.seed = number();
  } else {
    // Inputs of one shape should not be equal.
    for (const char c : binding.name)
      request.seed = request.seed * 257 + static_cast<unsigned char>(c);
  }
  if (!rest.empty()) throw malformed();
  return request;
}

Tensor decode_raw(Scalar element, Bytes data) {
  if (data.size() % size_of(element) != 0) {
    throw bad_input("{} bytes are not a whole number of {} values", data.size(), name_of(element));
  }
  const std::uint64_t count = data.size() / size_of(element);
  return {element, {count}, std::move(data)};
}

// Nothing for random values that are to take the buffer's shape.
std::optional<Tensor> read_data(const Binding& binding, Scalar element) {
  constexpr std::uint64_t kMaxHeaderBytes = std::uint64_t{1} << 20;
  Bytes file;
  if (binding.is_file()) {
    file = read_file(binding.text, kMaxElements * size_of(element) + kMaxHeaderBytes);
  }
  return concerning(binding, [&]() -> std::optional<Tensor> {
    switch (binding.format) {
      case DataFormat::Npy: return decode_npy(file);
      case DataFormat::Raw: return decode_raw(element, file);
      case DataFormat::Values: return parse_values(element, binding.text);
      case DataFormat::Random: {
        const RandomRequest request = parse_random(binding);
        if (!request.shape) return std::nullopt;
        return random_tensor(element, *request.shape, request.seed);
      }
      case DataFormat::Tsv:
      case DataFormat::Csv: break;
    }
    internal_error("a table was bound as an input");
  });
}

bool lacks_shape(const Tensor& tensor, const Binding& binding) {
  return binding.format == DataFormat::Raw ||
         (binding.format == DataFormat::Values && tensor.shape.size() <= 1);
}

void learn_dimensions(const Shape& declared, const Tensor& tensor, DimValues& known) {
  if (declared.size() != tensor.shape.size()) return;
  for (std::size_t axis = 0; axis < declared.size(); ++axis) {
    const std::string* name = declared[axis].symbol_name();
    if (name == nullptr || tensor.shape[axis] > kMaxElements) continue;
    known.emplace(*name, static_cast<std::uint32_t>(tensor.shape[axis]));
  }
}

// The sizes of `type` with `count` elements, if `known` leaves only one way to have them.
std::optional<std::vector<std::uint64_t>> solve_shape(const TensorType& type,
                                                      const DimValues& known,
                                                      std::optional<std::uint64_t> count) {
  if (type.shape.size() == 1 && count) return std::vector{*count};
  TensorType partial{type.element};
  std::vector<std::uint64_t> sizes;
  std::optional<std::size_t> open_axis;
  for (const Dim& dim : type.shape) {
    const Dim& size = partial.shape.emplace_back(dim.substitute(known));
    if (!size.constant()) {
      if (open_axis || !count) return std::nullopt;
      open_axis = sizes.size();
    }
    sizes.push_back(size.constant() ? size.evaluate({}) : 1);
  }
  if (!count) return sizes;
  const std::uint64_t product = count_elements(sizes);
  if (open_axis && product == 0 && count == 0) return std::nullopt;
  if (open_axis && product != 0) sizes[*open_axis] = *count / product;
  if (count_elements(sizes) == *count) return sizes;
  throw bad_input("{} values do not fill {}", *count, to_string(partial));
}

// Gives the input its buffer's shape. False if that needs a dimension that is not known yet.
bool take_shape(std::optional<Tensor>& tensor, const Binding& binding, const TensorType& type,
                const DimValues& known) {
  return concerning(binding, [&] {
    auto shape = solve_shape(type, known, tensor ? std::optional(tensor->count()) : std::nullopt);
    if (!shape) return false;
    if (!tensor) tensor = random_tensor(type.element, *shape, parse_random(binding).seed);
    tensor->shape = std::move(*shape);
    return true;
  });
}

}  // namespace

std::vector<Binding> parse_bindings(const Program& program, std::span<const std::string> arguments,
                                    BindingUse use) {
  std::vector<Binding> bindings;
  Table<BufferId, std::uint8_t> bound(program.buffers.size());
  for (const std::string& argument : arguments) {
    const Binding& binding = bindings.emplace_back(parse_binding(program, argument, use));
    if (std::exchange(bound[binding.buffer], 1) != 0) {
      throw bad_input("the {} '{}' is named twice", noun(use), binding.name);
    }
  }
  return bindings;
}

Tensors read_inputs(const Program& program, std::span<const Binding> bindings) {
  const auto type_of = [&](std::size_t i) -> const TensorType& {
    return program.buffers[bindings[i].buffer].type;
  };
  std::vector<std::optional<Tensor>> tensors;
  std::vector<std::size_t> shapeless;
  DimValues known;
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    const auto& tensor = tensors.emplace_back(read_data(bindings[i], type_of(i).element));
    if (!tensor || lacks_shape(*tensor, bindings[i])) {
      shapeless.push_back(i);
    } else {
      learn_dimensions(type_of(i).shape, *tensor, known);
    }
  }

  // Each input that gets its shape may give a dimension that another is waiting for.
  const auto settle = [&](std::size_t i) {
    if (!take_shape(tensors[i], bindings[i], type_of(i), known)) return false;
    learn_dimensions(type_of(i).shape, *tensors[i], known);
    return true;
  };
  while (!shapeless.empty()) {
    if (std::erase_if(shapeless, settle) != 0) continue;
    const std::size_t stuck = shapeless.front();
    throw bad_input("the data for '{}' has no shape, and nothing else gives that of {}",
                    bindings[stuck].name, to_string(type_of(stuck)))
        .with_remedy("fix a dimension with -D NAME=VALUE, or give every input");
  }

  Tensors inputs;
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    inputs.push_back({bindings[i].name, std::move(*tensors[i])});
  }
  return inputs;
}

Tensor read_expectation(const Program& program, const Binding& binding) {
  std::optional<Tensor> tensor = read_data(binding, program.buffers[binding.buffer].type.element);
  if (!tensor) throw bad_input("the random values expected of '{}' need a shape", binding.name);
  return std::move(*tensor);
}

Tensor shaped_like(Tensor expected, const Binding& binding, const Tensor& actual) {
  if (lacks_shape(expected, binding) && expected.count() == actual.count()) {
    expected.shape = actual.shape;
  }
  return expected;
}

void write_tensor(const Tensor& tensor, DataFormat format, OutputFile& file) {
  switch (format) {
    case DataFormat::Npy: file.write(npy_header(tensor)); [[fallthrough]];
    case DataFormat::Raw: file.write(tensor.data.text()); break;
    case DataFormat::Tsv:
    case DataFormat::Csv:
      write_rows(tensor, {.separator = format == DataFormat::Csv ? ',' : '\t'},
                 [&](std::string_view text) { file.write(text); });
      break;
    case DataFormat::Values:
    case DataFormat::Random: internal_error("an output is not bound to a file");
  }
  file.finish();
}

}  // namespace vyre
