#include "ir/dim.h"

#include <algorithm>
#include <limits>

#include "support/error.h"

namespace vyre {
namespace {

constexpr std::uint32_t kMaxExpressionSize = 512;

using FactorPtr = std::shared_ptr<const Dim::Factor>;

[[noreturn]] void overflow() { throw bad_input("a size overflows 64 bits"); }

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  if (b == 0) throw bad_input("a size is divided by zero");
  if (b == -1) return checked_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::strong_ordering compare_factors(const FactorPtr& a, const FactorPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  return std::tie(a->kind, a->name, a->left, a->right) <=>
         std::tie(b->kind, b->name, b->left, b->right);
}

std::strong_ordering compare_products(const Dim::Term& a, const Dim::Term& b) {
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(), compare_factors);
}

std::uint32_t expression_size(const std::vector<Dim::Term>& terms) {
  std::uint32_t size = 0;
  for (const Dim::Term& term : terms) {
    for (const FactorPtr& factor : term.factors) size += factor->size;
  }
  return size;
}

// Symbols are never negative, so neither is a sum of their products with positive coefficients.
bool is_nonnegative(const Dim& dim) {
  const auto factor_is = [](const FactorPtr& factor) {
    return factor->kind == Dim::Kind::Symbol ||
           (is_nonnegative(factor->left) && is_nonnegative(factor->right));
  };
  return dim.offset() >= 0 &&
         std::all_of(dim.terms().begin(), dim.terms().end(), [&](const Dim::Term& term) {
           return term.coefficient > 0 &&
                  std::all_of(term.factors.begin(), term.factors.end(), factor_is);
         });
}

std::string operand_text(const Dim& dim) {
  const bool atomic = dim.symbol_name() != nullptr || dim.constant().value_or(-1) >= 0;
  return atomic ? to_string(dim) : fmt::format("({})", to_string(dim));
}

std::string factor_text(const Dim::Factor& factor, bool alone) {
  const auto infix = [&](char symbol) {
    const std::string text =
        fmt::format("{} {} {}", operand_text(factor.left), symbol, operand_text(factor.right));
    return alone ? text : fmt::format("({})", text);
  };
  const auto call = [&](std::string_view name) {
    return fmt::format("{}({}, {})", name, to_string(factor.left), to_string(factor.right));
  };
  switch (factor.kind) {
    case Dim::Kind::Symbol: break;
    case Dim::Kind::Quotient: return infix('/');
    case Dim::Kind::Remainder: return infix('%');
    case Dim::Kind::Min: return call("min");
    case Dim::Kind::Max: return call("max");
  }
  return factor.name;
}

std::uint64_t magnitude(std::int64_t value) {
  return value < 0 ? 0 - static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value);
}

std::string term_text(const Dim::Term& term) {
  const std::uint64_t scale = magnitude(term.coefficient);
  std::string text = scale == 1 ? "" : std::to_string(scale);
  for (const FactorPtr& factor : term.factors) {
    if (!text.empty()) text += " * ";
    text += factor_text(*factor, scale == 1 && term.factors.size() == 1);
  }
  return text;
}

}  // namespace

Dim Dim::of(Factor factor) {
  factor.size = 1 + expression_size(factor.left.terms_) + expression_size(factor.right.terms_);
  return of(0, {Term{1, {std::make_shared<const Factor>(std::move(factor))}}});
}

Dim Dim::of(std::int64_t offset, std::vector<Term> terms) {
  std::sort(terms.begin(), terms.end(),
            [](const Term& a, const Term& b) { return compare_products(a, b) < 0; });
  Dim sum = offset;
  for (Term& term : terms) {
    if (!sum.terms_.empty() && compare_products(sum.terms_.back(), term) == 0) {
      sum.terms_.back().coefficient = checked_add(sum.terms_.back().coefficient, term.coefficient);
    } else {
      sum.terms_.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms_, [](const Term& term) { return term.coefficient == 0; });
  if (expression_size(sum.terms_) > kMaxExpressionSize) {
    throw bad_input("a size expression has more than {} parts", kMaxExpressionSize);
  }
  return sum;
}

Dim Dim::symbol(std::string name) { return of(Factor{.name = std::move(name)}); }

std::optional<std::int64_t> Dim::constant() const {
  if (!terms_.empty()) return std::nullopt;
  return offset_;
}

const std::string* Dim::symbol_name() const {
  if (offset_ != 0 || terms_.size() != 1) return nullptr;
  const Term& term = terms_.front();
  if (term.coefficient != 1 || term.factors.size() != 1) return nullptr;
  return term.factors.front()->kind == Kind::Symbol ? &term.factors.front()->name : nullptr;
}

bool Dim::is_multiple_of(std::int64_t divisor) const {
  return divisor > 0 && offset_ % divisor == 0 &&
         std::all_of(terms_.begin(), terms_.end(),
                     [&](const Term& term) { return term.coefficient % divisor == 0; });
}

void Dim::collect_symbols(std::set<std::string>& names) const {
  for (const Term& term : terms_) {
    for (const FactorPtr& factor : term.factors) {
      if (factor->kind == Kind::Symbol) names.insert(factor->name);
      factor->left.collect_symbols(names);
      factor->right.collect_symbols(names);
    }
  }
}

Dim Dim::substitute(const DimValues& values) const {
  const auto value_of = [&](const FactorPtr& factor) {
    if (factor->kind != Kind::Symbol) {
      return apply(factor->kind, factor->left.substitute(values), factor->right.substitute(values));
    }
    const auto found = values.find(factor->name);
    return found == values.end() ? of(0, {Term{1, {factor}}}) : Dim(found->second);
  };
  Dim sum = offset_;
  for (const Term& term : terms_) {
    Dim product = term.coefficient;
    for (const FactorPtr& factor : term.factors) product = product * value_of(factor);
    sum = sum + product;
  }
  return sum;
}

std::uint32_t Dim::evaluate(const DimValues& values) const {
  const Dim known = substitute(values);
  if (!known.terms_.empty()) {
    std::set<std::string> names;
    known.collect_symbols(names);
    throw bad_input("the dimension '{}' has no value", *names.begin())
        .with_remedy(fmt::format("give it one with -D {}=N", *names.begin()));
  }
  if (known.offset_ < 0 || known.offset_ > std::numeric_limits<std::uint32_t>::max()) {
    const std::string formula = terms_.empty() ? "" : to_string(*this) + " = ";
    throw bad_input("the size {}{} is outside 0 to 4294967295", formula, known.offset_);
  }
  return static_cast<std::uint32_t>(known.offset_);
}

Dim operator+(const Dim& a, const Dim& b) {
  std::vector<Dim::Term> terms = a.terms_;
  terms.insert(terms.end(), b.terms_.begin(), b.terms_.end());
  return Dim::of(checked_add(a.offset_, b.offset_), std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  std::vector<Dim::Term> terms;
  terms.reserve((a.terms_.size() + 1) * (b.terms_.size() + 1) - 1);
  for (const Dim::Term& right : b.terms_) {
    terms.push_back({checked_mul(a.offset_, right.coefficient), right.factors});
  }
  for (const Dim::Term& left : a.terms_) {
    terms.push_back({checked_mul(left.coefficient, b.offset_), left.factors});
    for (const Dim::Term& right : b.terms_) {
      Dim::Term& product = terms.emplace_back();
      product.coefficient = checked_mul(left.coefficient, right.coefficient);
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(),
                 right.factors.end(), std::back_inserter(product.factors),
                 [](const FactorPtr& x, const FactorPtr& y) { return compare_factors(x, y) < 0; });
    }
  }
  return Dim::of(checked_mul(a.offset_, b.offset_), std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (const auto divisor = b.constant()) {
    const std::int64_t offset = floor_div(a.offset_, *divisor);
    if (a.terms_.empty()) return offset;
    if (Dim::of(0, a.terms_).is_multiple_of(*divisor)) {
      std::vector<Dim::Term> terms = a.terms_;
      for (Dim::Term& term : terms) term.coefficient /= *divisor;
      return Dim::of(offset, std::move(terms));
    }
  }
  return Dim::of({.kind = Dim::Kind::Quotient, .left = a, .right = b});
}

Dim operator%(const Dim& a, const Dim& b) {
  const auto divisor = b.constant();
  if (divisor &&
      (a.terms_.empty() || *divisor == 0 || Dim::of(0, a.terms_).is_multiple_of(*divisor))) {
    return a - a / b * b;
  }
  return Dim::of({.kind = Dim::Kind::Remainder, .left = a, .right = b});
}

Dim min(const Dim& a, const Dim& b) {
  if (is_nonnegative(b - a)) return a;
  if (is_nonnegative(a - b)) return b;
  return Dim::of({.kind = Dim::Kind::Min, .left = std::max(a, b), .right = std::min(a, b)});
}

Dim max(const Dim& a, const Dim& b) {
  if (is_nonnegative(a - b)) return a;
  if (is_nonnegative(b - a)) return b;
  return Dim::of({.kind = Dim::Kind::Max, .left = std::max(a, b), .right = std::min(a, b)});
}

std::strong_ordering operator<=>(const Dim& a, const Dim& b) {
  const auto order = std::lexicographical_compare_three_way(
      a.terms_.begin(), a.terms_.end(), b.terms_.begin(), b.terms_.end(),
      [](const Dim::Term& x, const Dim::Term& y) {
        const auto products = compare_products(x, y);
        return products != 0 ? products : x.coefficient <=> y.coefficient;
      });
  return order != 0 ? order : a.offset_ <=> b.offset_;
}

Dim apply(Dim::Kind kind, const Dim& left, const Dim& right) {
  switch (kind) {
    case Dim::Kind::Quotient: return left / right;
    case Dim::Kind::Remainder: return left % right;
    case Dim::Kind::Min: return min(left, right);
    case Dim::Kind::Max: return max(left, right);
    case Dim::Kind::Symbol: break;
  }
  internal_error("a symbol has no operands");
}

Dim ceil_div(const Dim& a, const Dim& b) { return (a + b - 1) / b; }

std::string to_string(const Dim& dim) {
  if (const auto value = dim.constant()) return std::to_string(*value);
  // What is added comes first, so that the text needs no negative number.
  std::string added;
  std::string subtracted;
  const auto append = [&](std::int64_t sign, const std::string& text) {
    if (sign > 0) added += (added.empty() ? "" : " + ") + text;
    if (sign < 0) subtracted += " - " + text;
  };
  for (const Dim::Term& term : dim.terms()) append(term.coefficient, term_text(term));
  append(dim.offset(), std::to_string(magnitude(dim.offset())));
  return (added.empty() ? "0" : added) + subtracted;
}

Dim element_count(const Shape& shape) {
  if (std::find(shape.begin(), shape.end(), Dim(0)) != shape.end()) return 0;
  Dim count = 1;
  for (const Dim& extent : shape) count = count * extent;
  return count;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Dim& extent : shape) text += (text.empty() ? "" : ", ") + to_string(extent);
  return fmt::format("[{}]", text);
}

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.element)) + (type.shape.empty() ? "" : to_string(type.shape));
}

}  // namespace vyre
