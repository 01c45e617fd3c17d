// Runs source text on vectors.
#pragma once

#include <doctest/doctest.h>

#include <cstring>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "ops/library.h"

namespace vyre::test {

using Words = std::vector<std::uint32_t>;

template <typename T>
NamedTensor input(std::string name, const std::vector<T>& values,
                  std::vector<std::uint64_t> shape = {}) {
  static_assert(sizeof(T) == 4);
  if (shape.empty()) shape = {values.size()};
  const Scalar element = std::is_floating_point_v<T> ? Scalar::F32 : Scalar::U32;
  return {std::move(name), {element, shape, Bytes::copy_of(std::as_bytes(std::span(values)))}};
}

template <typename T = std::uint32_t>
std::vector<T> values_of(const Tensor& tensor) {
  const auto* first = reinterpret_cast<const T*>(tensor.data.data());
  return {first, first + tensor.count()};
}

template <typename T = std::uint32_t>
std::vector<T> output(const Interpretation& result, std::size_t position = 0) {
  return values_of<T>(result.run.outputs.at(position).tensor);
}

inline Program build(std::string_view source) {
  return build_program({"test.vyre", source}, standard_ops()).program;
}

inline Interpretation run(std::string_view source, const Tensors& inputs = {},
                          const InterpreterOptions& options = {}) {
  return interpret(build(source), standard_ops(), inputs, {}, options);
}

// The diagnostic of a failed check, or "" if the run succeeds.
inline std::string failure_of(std::string_view source, const InterpreterOptions& options,
                              const Tensors& inputs = {}) {
  Program program = build(source);
  try {
    interpret(std::move(program), standard_ops(), inputs, {}, options);
  } catch (const Error& error) {
    CHECK(error.status == ExitStatus::CheckFailed);
    return render(error, "test");
  }
  return "";
}

inline bool has(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return true;
  MESSAGE("\"", part, "\" is not in \"", text, "\"");
  return false;
}

}  // namespace vyre::test
