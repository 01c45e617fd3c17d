// A vector indexed by its own id type, so that ids of different things cannot be mixed up.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

namespace vyre {

template <typename Id>
  requires std::is_enum_v<Id>
constexpr std::uint32_t index_of(Id id) {
  return static_cast<std::uint32_t>(id);
}

// The ids below a bound, for range-based loops.
template <typename Id>
class IdRange {
 public:
  struct Iterator {
    std::uint32_t index;
    Id operator*() const { return static_cast<Id>(index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  explicit IdRange(std::size_t count) : count_(static_cast<std::uint32_t>(count)) {}
  Iterator begin() const { return {0}; }
  Iterator end() const { return {count_}; }

 private:
  std::uint32_t count_;
};

template <typename Id, typename T>
class Table : private std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::back, Base::begin, Base::clear, Base::empty, Base::end, Base::reserve, Base::resize,
      Base::size;
  using Base::Base;

  decltype(auto) operator[](Id id) { return Base::operator[](index_of(id)); }
  decltype(auto) operator[](Id id) const { return Base::operator[](index_of(id)); }

  Id add(T item) {
    Base::push_back(std::move(item));
    return static_cast<Id>(size() - 1);
  }
  bool contains(Id id) const { return index_of(id) < size(); }
  IdRange<Id> ids() const { return IdRange<Id>(size()); }

  bool operator==(const Table&) const = default;
};

}  // namespace vyre
