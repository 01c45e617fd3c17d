// A shared block of bytes, so that a mapped file can reach a back end without being copied.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace vyre {

class Bytes {
 public:
  static constexpr std::size_t kAlignment = 64;

  Bytes() = default;
  // A view of memory that `owner` keeps alive.
  Bytes(std::shared_ptr<void> owner, std::span<std::byte> view)
      : owner_(std::move(owner)), view_(view) {}

  // Both are aligned to kAlignment.
  static Bytes zeros(std::size_t size);
  static Bytes copy_of(std::span<const std::byte> source);

  std::byte* data() const { return view_.data(); }
  std::size_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }
  std::span<std::byte> span() const { return view_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }
  Bytes slice(std::size_t offset, std::size_t count) const {
    return {owner_, view_.subspan(offset, count)};
  }

  bool operator==(const Bytes& other) const { return text() == other.text(); }

 private:
  std::shared_ptr<void> owner_;
  std::span<std::byte> view_;
};

}  // namespace vyre
