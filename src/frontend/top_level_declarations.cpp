// Dimensions, buffers, constants and names.
#include <algorithm>

#include "frontend/sizes.h"
#include "frontend/top_level.h"

namespace vyre::frontend {
namespace {

using Syntax = Expr::Kind;

template <typename Visit>
void for_each_name(const Expr& expr, const Visit& visit) {
  if (expr.kind == Syntax::Name) visit(expr);
  if (expr.kind == Syntax::Member) return;  // That is of a buffer.
  for (const Expr* operand : expr.operands) {
    if (operand != nullptr) for_each_name(*operand, visit);
  }
}

// The value from `-D name=text`, for a constant that would otherwise be `original`.
Value overriding_value(const Value& original, const Declarator& name, const std::string& text) {
  const auto* untyped = std::get_if<UntypedPtr>(&original);
  const bool is_whole = parse_literal(Scalar::I64, text) || parse_literal(Scalar::U64, text);
  const bool wants_float = untyped != nullptr && is_float((*untyped)->fallback);
  if (untyped != nullptr &&
      (wants_float ? parse_literal(Scalar::F64, text).has_value() : is_whole)) {
    return number(text, wants_float);
  }
  const std::optional<Type> type = type_of(original);
  if (type && type->is_scalar()) {
    if (const std::optional<Literal> literal = parse_literal(type->scalar, text)) return *literal;
  }
  throw error_at(name.location, "-D {}={} does not suit this constant, which is {}", name.name,
                 text, describe(original));
}

}  // namespace

TopLevel::TopLevel(Declarations& declarations, Context& context, const OpRegistry& ops,
                   const Definitions& definitions)
    : declarations_(declarations),
      context_(context),
      program_(context.program),
      ops_(ops),
      definitions_(definitions),
      kernels_(context, names_),
      scope_(&declarations.globals),
      steps_(&context.program.steps) {}

Dim TopLevel::size_of_input(BufferId input) {
  for (const Dimension& dimension : program_.dimensions) {
    if (dimension.length == input) return Dim::symbol(dimension.name);
  }
  program_.dimensions.push_back({names_.take(program_.buffers[input].name + "_value"), input});
  return Dim::symbol(program_.dimensions.back().name);
}

// Definitions may be used before their place, and generated names must avoid every user's name.
void TopLevel::collect(const Module& module) {
  const auto reserve = [&](const std::string& name, const Location& where) {
    if (context_.later_names.try_emplace(name, where).second) names_.reserve(name);
  };
  const auto reserve_all = [&](std::span<const Declarator> names) {
    for (const Declarator& name : names) reserve(name.name, name.location);
  };
  for (const Stmt* stmt : module.top.statements) {
    if (const auto* imported = std::get_if<ImportStmt>(&stmt->node)) {
      if (imported->module != nullptr) collect(*imported->module);
    } else if (const auto* definition = std::get_if<Definition>(&stmt->node)) {
      declarations_.define(*definition);
      kernels_.declare(*stmt);
    } else if (const auto* dims = std::get_if<DimStmt>(&stmt->node)) {
      reserve_all(dims->names);
    } else if (const auto* bind = std::get_if<BindStmt>(&stmt->node)) {
      reserve_all(bind->names);
    } else if (const auto* buffer = std::get_if<BufferStmt>(&stmt->node)) {
      reserve_all({&buffer->declarator, 1});
      for (const Expr* extent : buffer->declarator.type->shape) {
        for_each_name(*extent, [&](const Expr& name) { reserve(name.text, name.location); });
      }
    }
  }
}

void TopLevel::run(const Module& main) {
  context_.size_of_input = [this](BufferId input) { return size_of_input(input); };
  collect(main);
  statements(main.top);
}

void TopLevel::finish(const Module& main) {
  for (const Stmt* stmt : main.top.statements) {
    if (const auto* definition = std::get_if<Definition>(&stmt->node)) {
      kernels_.check_unused(*definition);
    }
  }
  kernels_.finish();
  for (const auto& [name, text] : definitions_) {
    if (used_definitions_.contains(name)) continue;
    const std::optional<BufferId> buffer = program_.find_buffer(name);
    const bool is_scalar_input = buffer && is_input(program_.buffers[*buffer].role) &&
                                 program_.buffers[*buffer].type.shape.empty();
    throw bad_input("-D {}={} names no dimension or constant", name, text)
        .with_remedy(is_scalar_input
                         ? fmt::format("it is an input, so give it with -i {}={}", name, text)
                         : suggest(name, scope_->visible_names()));
  }
}

void TopLevel::declare(const std::string& name, const Location& where, Value value,
                       Scope::Meaning meaning) {
  const bool is_plain = meaning == Scope::Meaning::Plain;
  // An op has names of its own. Elsewhere, hiding a buffer is most often a mistaken assignment.
  const Scope::Entry* earlier = op_steps_ != nullptr ? scope_->find_here(name) : scope_->find(name);
  if (earlier != nullptr &&
      (earlier->meaning != Scope::Meaning::Plain || (!is_plain && is_global()))) {
    const auto* storage = std::get_if<StoragePtr>(&earlier->value);
    const bool meant_assignment = is_plain && storage && (*storage)->frozen_by.empty();
    throw error_at(where, "'{}' is already declared", name)
        .with_note("it is declared here", earlier->declared.position())
        .with_remedy(meant_assignment ? fmt::format("to assign to it, write {} = ...", name)
                                      : "choose another name");
  }
  if (earlier != nullptr && is_global()) kernels_.forget_instances();
  scope_->bind(name, {std::move(value), where, meaning});
}

// The name in the Program for a user's name: the same, unless it is declared more than once.
std::string TopLevel::claim(const std::string& name) {
  const bool is_own = is_global() && !name.empty() && claimed_.insert(name).second;
  return is_own ? name : names_.take(name);
}

const std::string* TopLevel::take_definition(const std::string& name) {
  const auto found = definitions_.find(name);
  if (found == definitions_.end() || !is_global()) return nullptr;
  used_definitions_.insert(found->first);
  return &found->second;
}

void TopLevel::declare_dimension(const std::string& name, const Location& where) {
  if (!is_global()) throw error_at(where, "a dimension is declared at the top level");
  const std::string* text = take_definition(name);
  if (text == nullptr) {
    declare(name, where, Dim::symbol(name));
    program_.dimensions.push_back({name});
    return;
  }
  const std::optional<Literal> size = parse_literal(Scalar::U32, *text);
  if (!size) {
    throw bad_input("-D {}={} is not a size", name, *text)
        .with_remedy("a dimension is a whole number from 0 to 4294967295");
  }
  declare(name, where, *size);
}

void TopLevel::declare_dimensions_in(const Expr& expr) {
  for_each_name(expr, [&](const Expr& name) {
    if (!is_global() || scope_->find(name.text) != nullptr) return;
    declare_dimension(name.text, name.location);
  });
}

TensorType TopLevel::buffer_type(const BufferStmt& stmt) {
  TypeSyntax syntax = *stmt.declarator.type;
  for (const Expr* extent : syntax.shape) declare_dimensions_in(*extent);
  const bool run_decides = !syntax.shape.empty() && syntax.shape[0]->kind == Syntax::Unknown &&
                           (stmt.role == Role::Out || stmt.role == Role::Temp);
  if (!run_decides) return tensor_type_from(context_, syntax, *scope_);

  syntax.shape.erase(syntax.shape.begin());
  TensorType type = tensor_type_from(context_, syntax, *scope_);
  const std::string& name = stmt.declarator.name;
  const BufferId length = graph(syntax.location).temp({Scalar::U32}, name + "_count");
  program_.dimensions.push_back({names_.take(name + "_length"), length});
  type.shape.insert(type.shape.begin(), Dim::symbol(program_.dimensions.back().name));
  return type;
}

Bytes TopLevel::data_from(const Expr& data, const TensorType& type) {
  const std::size_t element_size = size_of(type.element);
  const Dim count = located(data.location, [&] { return element_count(type.shape); });
  if (!count.constant()) {
    throw error_at(data.location, "a constant needs a constant shape, not {}",
                   to_string(type.shape));
  }
  if (data.kind == Syntax::String) {
    if (data.text.size() % element_size != 0 || count != data.text.size() / element_size) {
      throw error_at(data.location, "this string has {}, which does not suit {}",
                     counted(data.text.size(), "byte"), to_string(type));
    }
    return Bytes::copy_of(std::as_bytes(std::span(data.text)));
  }
  const Exprs items = flatten(data, type.shape);
  const Bytes bytes = Bytes::zeros(items.size() * element_size);
  for (std::size_t k = 0; k < items.size(); ++k) {
    const Expr& item = *items[k];
    const bool is_number = item.kind == Syntax::Integer || item.kind == Syntax::Float;
    const std::optional<Literal> value =
        is_number ? literal_of(*number(item.text, item.kind == Syntax::Float), type.element,
                               item.location)
                  : folded(constant_value(context_, item, *scope_, type.element));
    if (!value) {
      throw error_at(item.location, "the data of a constant is made of literals and arithmetic")
          .with_remedy("compute anything else in a tensor statement");
    }
    value->store(bytes.data() + k * element_size);
  }
  return bytes;
}

void TopLevel::lower(const BufferStmt& stmt) {
  const Declarator& name = stmt.declarator;
  if (!is_global() && (is_input(stmt.role) || is_output(stmt.role))) {
    throw error_at(name.location, "an input or an output is declared at the top level");
  }
  Buffer buffer = {.role = stmt.role, .type = buffer_type(stmt), .tensor_name = stmt.tensor_name};
  buffer.origin = context_.origin_of(name.location);
  if (stmt.data != nullptr) buffer.data = data_from(*stmt.data, buffer.type);

  const auto id = static_cast<BufferId>(program_.buffers.size());
  const std::string_view frozen_by = is_writable(stmt.role) ? "" : name_of(stmt.role);
  declare(name.name, name.location,
          std::make_shared<const Storage>(Storage{
              name.name, buffer.type, name.type->element.width, id, {}, frozen_by, name.location}));
  if (const Expr* range = stmt.range) {
    if (range->kind != Syntax::Range || !is_output(stmt.role) || buffer.type.shape.empty()) {
      throw error_at(range->location, "a range is begin..end, on the first axis of an output");
    }
    const auto end = [&](std::size_t which, const Dim& open) {
      if (range->operands[which] == nullptr) return open;
      declare_dimensions_in((*range)[which]);
      return size_from(context_, (*range)[which], *scope_);
    };
    buffer.range = RowRange{end(0, 0), end(1, buffer.type.shape[0])};
  }
  buffer.name = claim(name.name);
  program_.buffers.add(std::move(buffer));

  for (const Declarator& decided : stmt.decides) {
    const auto is_it = [&](const Dimension& dimension) { return dimension.name == decided.name; };
    const auto found = std::find_if(program_.dimensions.begin(), program_.dimensions.end(), is_it);
    if (found == program_.dimensions.end() || found->length) {
      throw error_at(decided.location, "'{}' is not a dimension that the run can decide",
                     decided.name)
          .with_remedy("declare it with 'dim', and do not fix it with -D");
    }
    found->length = id;
  }
}

void TopLevel::lower_constant(const BindStmt& stmt) {
  const Declarator& name = stmt.names.front();
  Value value = declared_constant(context_, stmt, *scope_);
  if (const std::string* text = take_definition(name.name)) {
    value = overriding_value(value, name, *text);
  }
  declare(name.name, name.location, std::move(value), Scope::Meaning::Constant);
}

void TopLevel::lower_binding(const BindStmt& stmt) {
  const Declarator& first = stmt.names.front();
  const bool is_variable = stmt.kind == BindStmt::Kind::Var;
  const std::size_t first_new = program_.buffers.size();
  if (stmt.value == nullptr) {
    return bind_tensor(first, {Literal{first.type->element.scalar, 0}, first.location}, true,
                       first_new);
  }
  const bool is_single = stmt.names.size() == 1;
  if (is_single && !is_variable && !first.type) {
    if (auto size = try_size_value(context_, *stmt.value, *scope_, true)) {
      return declare(first.name, first.location, std::move(*size), Scope::Meaning::Plain);
    }
  }
  std::optional<Scalar> hint;
  if (is_single && first.type) hint = first.type->element.scalar;
  std::vector<Term> values = take_apart(evaluate(*stmt.value, hint), stmt.names.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    // The items of a tuple may name one result twice, so a variable never takes one over.
    const bool may_take_over = is_single || !is_variable;
    bind_tensor(stmt.names[k], std::move(values[k]), is_variable,
                may_take_over ? first_new : program_.buffers.size());
  }
}

// Buffers from `first_new` on were made by the statement at hand.
void TopLevel::bind_tensor(const Declarator& name, Term value, bool is_variable,
                           std::size_t first_new) {
  const Storage* given = tensor_in(value);
  const auto* untyped = value.as<UntypedPtr>();
  const Type scalar = name.type            ? name.type->element
                      : untyped != nullptr ? (*untyped)->fallback
                                           : type_of(value.value).value_or(Scalar::Bool);
  if (given == nullptr && !is_variable && !(name.type && name.type->is_array)) {
    return declare(name.name, name.location, typed_constant(context_, value, scalar),
                   Scope::Meaning::Plain);
  }
  const TensorType type = name.type          ? tensor_type_from(context_, *name.type, *scope_)
                          : given != nullptr ? given->type
                                             : TensorType{scalar.scalar};
  Storage storage = {.name = name.name, .type = type, .declared = name.location};
  if (name.type) storage.width = name.type->element.width;
  const bool fits = given != nullptr && given->type == type;
  if (fits && is_fresh(value, first_new)) {
    storage.buffer = given->buffer;
    program_.buffers[*given->buffer].name = claim(name.name);
    rename_last_result();
  } else if (fits && !is_variable && !given->frozen_by.empty()) {
    storage.buffer = given->buffer;
  } else {
    storage.buffer = program_.buffers.add(
        {.name = claim(name.name), .type = type, .origin = context_.origin_of(name.location)});
    store(whole(std::make_shared<const Storage>(storage)), std::move(value), name.location);
  }
  if (!is_variable) storage.frozen_by = "let";
  declare(name.name, name.location, std::make_shared<const Storage>(std::move(storage)),
          Scope::Meaning::Plain);
}

}  // namespace vyre::frontend
