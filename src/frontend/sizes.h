// Compile-time integers: shapes, grids, bounds and constants, evaluated exactly as Dims.
#pragma once

#include "frontend/context.h"

namespace vyre::frontend {

// The Dim that `expr` is. Throws if it is not made of integers, constants and dimensions.
Dim size_from(Context& context, const Expr& expr, const Scope& scope);
// The same for a size that may not depend on a free dimension. `what` names it in the error.
std::int64_t constant_from(Context& context, const Expr& expr, const Scope& scope,
                           std::string_view what);
std::optional<Dim> try_size(Context& context, const Expr& expr, const Scope& scope);
// As try_size, but a run-time u32 scalar counts as a symbol, which starts with '$'.
std::optional<Dim> try_run_time_size(Context& context, const Expr& expr, const Scope& scope);

// `expr` as an untyped number, a u32 Literal or a Dim, if it is a size whose exact value is also
// what arithmetic in its type would give. With `as_u32`, it is never untyped.
std::optional<Value> try_size_value(Context& context, const Expr& expr, const Scope& scope,
                                    bool as_u32);
Value value_of(const Dim& dim);  // A u32 Literal if it is one.

// The type that is written, with the elements of a vector as one more axis.
TensorType tensor_type_from(Context& context, const TypeSyntax& syntax, const Scope& scope);

// The elements of a literal list, which is flat or is nested as `shape` is.
Exprs flatten(const Expr& list, const Shape& shape);

// Whether storage has the element type and the rank that a parameter asks for.
bool has_form(const Storage& storage, const TypeSyntax& syntax);
// Binds the names in the shapes of parameters to the extents of the arguments, and checks the rest.
void bind_extents(Context& context, const Definition& definition, Terms arguments, Scope& scope);

}  // namespace vyre::frontend
