// Matches the inputs of a run with a Program's buffers, and solves its dimensions from their
// shapes.
#include <cstring>

#include "ir/launch_plan.h"
#include "ir/located.h"

namespace vyre {
namespace {

struct Binding {
  const Buffer* buffer;
  const Tensor* tensor;
};

// One axis of one input.
struct Equation {
  Binding input;
  std::size_t axis;

  const Dim& extent() const { return input.buffer->type.shape[axis]; }
  std::int64_t actual() const { return static_cast<std::int64_t>(input.tensor->shape[axis]); }
};

std::string describe(const Tensor& tensor) {
  std::string shape;
  for (const std::uint64_t extent : tensor.shape) {
    shape += fmt::format("{}{}", shape.empty() ? "" : ", ", extent);
  }
  return std::string(name_of(tensor.element)) + (shape.empty() ? "" : "[" + shape + "]");
}

Error mismatch(const Binding& input) {
  return bad_input("the input '{}' must be {}, but is {}", input.buffer->name,
                   to_string(input.buffer->type), describe(*input.tensor));
}

void check_type(const Binding& input) {
  const Tensor& tensor = *input.tensor;
  if (tensor.element != input.buffer->type.element) {
    throw mismatch(input).with_remedy(fmt::format("types never convert implicitly; save it as {}",
                                                  name_of(input.buffer->type.element)));
  }
  if (tensor.shape.size() != input.buffer->type.shape.size()) throw mismatch(input);
  for (const std::uint64_t extent : tensor.shape) {
    if (std::in_range<std::uint32_t>(extent)) continue;
    throw bad_input("the input '{}' is {}, but an axis must be shorter than 2^32",
                    input.buffer->name, describe(tensor));
  }
}

Error unknown_input(const Program& program, const std::string& name) {
  std::string known;
  for (const Buffer& buffer : program.buffers) {
    if (is_input(buffer.role)) known += (known.empty() ? "" : ", ") + buffer.name;
  }
  return bad_input("the Program has no input '{}'", name)
      .with_remedy(known.empty() ? "it takes none" : "its inputs are " + known);
}

std::vector<Binding> match_inputs(const Program& program, const Tensors& inputs) {
  std::map<std::string_view, const Tensor*> given;
  for (const Buffer& buffer : program.buffers) {
    if (is_input(buffer.role)) given.emplace(buffer.name, nullptr);
  }
  for (const NamedTensor& input : inputs) {
    const auto found = given.find(input.name);
    if (found == given.end()) throw unknown_input(program, input.name);
    if (std::exchange(found->second, &input.tensor) != nullptr) {
      throw bad_input("the input '{}' is given twice", input.name);
    }
  }
  std::vector<Binding> bindings;
  for (const Buffer& buffer : program.buffers) {
    if (!is_input(buffer.role)) continue;
    const Tensor* tensor = given.at(buffer.name);
    if (tensor == nullptr) {
      throw bad_input("the input '{}', of type {}, is missing", buffer.name, to_string(buffer.type))
          .with_remedy(fmt::format("give it with -i {}={}", buffer.name,
                                   buffer.type.shape.empty() ? "VALUE" : "FILE"));
    }
    check_type(bindings.emplace_back(Binding{&buffer, tensor}));
  }
  return bindings;
}

class Solver {
 public:
  void fix(const std::string& name, std::uint32_t value, std::string source) {
    values_[name] = value;
    sources_[name] = std::move(source);
  }

  // Plain extents go first, so that a mismatch is blamed on the formula.
  DimValues solve(std::vector<Equation> open) {
    std::erase_if(open, [&](const Equation& equation) {
      return equation.extent().symbol_name() != nullptr && settle(equation);
    });
    std::size_t settled = 0;
    do {
      settled = std::erase_if(open, [&](const Equation& equation) { return settle(equation); });
    } while (settled > 0);
    return values_;
  }

 private:
  // False if the equation must wait for other dimensions.
  bool settle(const Equation& equation) {
    const Dim rest = equation.extent().substitute(values_) - equation.actual();
    if (rest.constant()) {
      if (rest.offset() != 0) throw contradiction(equation);
      return true;
    }
    const Dim::Term& term = rest.terms().front();
    if (rest.terms().size() != 1 || term.factors.size() != 1 ||
        term.factors.front()->kind != Dim::Kind::Symbol) {
      return false;
    }
    const std::string& name = term.factors.front()->name;
    const Dim needed = Dim(rest.offset()) * -1;
    const std::int64_t value = (needed / term.coefficient).offset();
    if (needed % term.coefficient != 0 || !std::in_range<std::uint32_t>(value)) {
      throw contradiction(equation).with_note(fmt::format(
          "no '{}' makes {} equal {}", name, to_string(equation.extent()), equation.actual()));
    }
    values_[name] = static_cast<std::uint32_t>(value);
    sources_[name] = fmt::format("the input '{}'", equation.input.buffer->name);
    return true;
  }

  Error contradiction(const Equation& equation) const {
    Error error = mismatch(equation.input);
    std::set<std::string> names;
    equation.extent().collect_symbols(names);
    for (const std::string& name : names) {
      if (!values_.contains(name)) continue;
      error.notes.push_back(
          {fmt::format("'{}' is {}, from {}", name, values_.at(name), sources_.at(name))});
    }
    return error;
  }

  DimValues values_;
  std::map<std::string, std::string> sources_;
};

void check_extents(const Shape& shape, const DimValues& values) {
  for (const Dim& extent : shape) {
    if (extent.substitute(values).constant()) extent.evaluate(values);
  }
}

// A slice such as x[2..] has a negative extent if x is short. A schedule multiplies and rounds
// extents, which would hide that, so it is found here for each tensor statement that will run.
void check_tensor_steps(const Program& program, const Steps& steps, const DimValues& values) {
  for (const Step& step : steps) {
    located(program, step.origin, [&] {
      if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
        if (repeat->count.substitute(values).constant().value_or(0) > 0) {
          check_tensor_steps(program, repeat->body, values);
        }
      } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
        if (const auto lead = (branch->left - branch->right).substitute(values).constant()) {
          check_tensor_steps(program, *lead < 0 ? branch->if_less : branch->otherwise, values);
        }
      } else if (!std::holds_alternative<Launch>(step.action)) {
        if (const auto* group = std::get_if<Group>(&step.action))
          check_extents(group->domain, values);
        for_each_use(program, step, [&](BufferId id, Usage) {
          check_extents(program.buffers[id].type.shape, values);
        });
      }
    });
  }
}

}  // namespace

DimValues bind_dimensions(const Program& program, const Tensors& inputs, const DimValues& fixed) {
  Solver solver;
  for (const Dimension& dimension : program.dimensions) {
    const auto found = fixed.find(dimension.name);
    if (found == fixed.end()) continue;
    if (dimension.length) {
      throw bad_input("the run decides the length '{}', so -D cannot fix it", dimension.name);
    }
    solver.fix(dimension.name, found->second, "-D");
  }

  const std::vector<Binding> bindings = match_inputs(program, inputs);
  std::vector<Equation> equations;
  for (const Binding& input : bindings) {
    for (const Dimension& dimension : program.dimensions) {
      if (!dimension.length || &program.buffers[*dimension.length] != input.buffer) continue;
      std::uint32_t value = 0;
      const Bytes& data = input.tensor->data;
      if (data.size() == sizeof value) std::memcpy(&value, data.data(), sizeof value);
      solver.fix(dimension.name, value, fmt::format("the input '{}'", input.buffer->name));
    }
    for (std::size_t axis = 0; axis < input.tensor->shape.size(); ++axis) {
      equations.push_back({input, axis});
    }
  }
  DimValues values = solver.solve(std::move(equations));

  for (const Dimension& dimension : program.dimensions) {
    if (dimension.length || values.contains(dimension.name)) continue;
    throw bad_input("no input decides the dimension '{}'", dimension.name)
        .with_remedy(fmt::format("give it a value with -D {}=N", dimension.name));
  }
  for (const Binding& input : bindings) {
    if (byte_size(*input.buffer, values) == input.tensor->data.size()) continue;
    throw bad_input("the input '{}' is {}, but has {} bytes", input.buffer->name,
                    describe(*input.tensor), input.tensor->data.size());
  }
  check_tensor_steps(program, program.steps, values);
  return values;
}

}  // namespace vyre
