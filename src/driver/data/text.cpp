#include "driver/data/text.h"

#include <algorithm>
#include <optional>

#include "ir/dim.h"
#include "support/error.h"

namespace vyre {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
constexpr std::uint64_t kRowsAtEachEnd = 16;
constexpr std::uint64_t kColumnsAtEachEnd = 4;
constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kEndOfValue = " \t\r\n,[]";

// Calls `item` for each index below `count`, or only for those at the ends, with `gap` between.
template <typename Item, typename Gap>
void for_each_shown(std::uint64_t count, std::optional<std::uint64_t> at_each_end, const Item& item,
                    const Gap& gap) {
  const bool abridged = at_each_end && count > 4 * *at_each_end;
  for (std::uint64_t index = 0; index < count; ++index) {
    if (abridged && index == *at_each_end) {
      gap(count - 2 * index);
      index = count - index;
    }
    item(index);
  }
}

class ValueParser {
 public:
  ValueParser(Scalar element, std::string_view text) : element_(element), rest_(text) {}

  Tensor parse() {
    if (accept('[')) {
      list(0);
    } else {
      std::uint64_t count = 0;
      do {
        value(0);
        ++count;
      } while (accept(','));
      if (count > 1) sizes_ = {count};
    }
    skip_space();
    if (!rest_.empty()) throw bad_input("expected a comma before '{}'", rest_.substr(0, 20));

    Tensor tensor{element_, {}, Bytes::copy_of(data_)};
    for (const std::optional<std::uint64_t>& size : sizes_) tensor.shape.push_back(*size);
    if (count_elements(tensor.shape) != tensor.count()) throw ragged();
    return tensor;
  }

 private:
  static Error ragged() { return bad_input("the rows of the list differ in length"); }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size()));
  }

  bool accept(char token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void list(std::size_t axis) {
    if (axis == kMaxRank) throw bad_input("the list has more than {} axes", kMaxRank);
    if (!data_.empty() && axis >= sizes_.size()) throw ragged();
    sizes_.resize(std::max(sizes_.size(), axis + 1));
    std::uint64_t count = 0;
    while (!accept(']')) {
      if (accept('[')) {
        list(axis + 1);
      } else {
        value(axis + 1);
      }
      ++count;
      if (!accept(',') && !rest_.starts_with(']')) throw bad_input("expected a comma or ']'");
    }
    if (sizes_[axis].value_or(count) != count) throw ragged();
    sizes_[axis] = count;
  }

  void value(std::size_t depth) {
    if (depth != sizes_.size()) throw ragged();
    skip_space();
    const std::string_view word = rest_.substr(0, rest_.find_first_of(kEndOfValue));
    if (word.empty()) throw bad_input("a value is missing");
    const std::optional<Literal> literal = parse_literal(element_, word);
    if (!literal) throw bad_input("'{}' is not a value of type {}", word, name_of(element_));
    rest_.remove_prefix(word.size());
    data_.resize(data_.size() + size_of(element_));
    literal->store(data_.data() + data_.size() - size_of(element_));
  }

  Scalar element_;
  std::string_view rest_;
  std::vector<std::optional<std::uint64_t>> sizes_;  // Each is known once its first list has ended.
  std::vector<std::byte> data_;
};

}  // namespace

void write_rows(const Tensor& tensor, const RowStyle& style, const TextSink& sink) {
  if (tensor.count() == 0) return;
  const std::uint64_t columns = tensor.shape.size() > 1 ? tensor.shape.back() : 1;
  const auto ends = [&](std::uint64_t count) {
    return style.abridged ? std::optional(count) : std::nullopt;
  };
  // The shortest digits of a 16-bit float take a search, so each value's are found only once.
  const bool remember = is_float(tensor.element) && is_narrow(tensor.element);
  std::vector<std::string> known(remember ? std::size_t{1} << 16 : 0);

  std::string text;
  const auto write_value = [&](Literal value) {
    if (text.size() >= kChunkBytes) {
      sink(text);
      text.clear();
    }
    if (remember) {
      if (known[value.bits].empty()) known[value.bits] = to_string(value);
      text += known[value.bits];
    } else {
      text += to_string(value);
    }
    text += style.separator;
  };
  const auto write_row = [&](std::uint64_t row) {
    for_each_shown(
        columns, ends(kColumnsAtEachEnd),
        [&](std::uint64_t column) { write_value(tensor.at(row * columns + column)); },
        [&](std::uint64_t) { text += fmt::format("...{}", style.separator); });
    text.back() = '\n';
  };
  for_each_shown(tensor.count() / columns, ends(kRowsAtEachEnd), write_row, [&](std::uint64_t gap) {
    text += fmt::format("... ({} more rows of {})\n", gap, type_text(tensor));
  });
  sink(text);
}

Tensor parse_values(Scalar element, std::string_view text) {
  return ValueParser(element, text).parse();
}

bool looks_like_values(std::string_view text) {
  if (text.starts_with('[')) return true;
  const std::string_view first = text.substr(0, text.find_first_of(kEndOfValue));
  return parse_literal(Scalar::F64, first) || parse_literal(Scalar::Bool, first);
}

}  // namespace vyre
