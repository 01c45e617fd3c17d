// A set of lanes, in the form that vector loops want: a byte for each lane, and the span that holds
// every member.
#pragma once

#include <cstdint>
#include <vector>

namespace vyre::interp {

class LaneSet {
 public:
  explicit LaneSet(std::uint32_t capacity) : flags_(capacity) {}

  const std::uint8_t* flags() const { return flags_.data(); }  // 0 or 1.
  std::uint32_t begin() const { return begin_; }
  std::uint32_t end() const { return end_; }
  std::uint32_t count() const { return count_; }
  bool empty() const { return count_ == 0; }
  bool is_dense() const { return count_ == end_ - begin_; }
  bool contains(std::uint32_t lane) const { return lane < end_ && flags_[lane] != 0; }

  void clear();
  void assign_first(std::uint32_t count);
  void remove(std::uint32_t lane);
  // Takes every lane from `other`, which has none in common with this set.
  void absorb(LaneSet& other);
  // Hands to `rest` the lanes whose byte in `condition` is 0.
  void keep_where(const std::uint8_t* condition, LaneSet& rest);

  template <typename Visit>
  void for_each(bool reverse, const Visit& visit) const {
    const std::uint8_t* const member = flags();
    const std::uint32_t step = reverse ? ~0U : 1U;
    std::uint32_t lane = reverse ? end_ - 1 : begin_;
    for (std::uint32_t left = end_ - begin_; left > 0; --left, lane += step) {
      if (member[lane] != 0) visit(lane);
    }
  }

 private:
  void cover(const LaneSet& other);
  void tighten();

  std::vector<std::uint8_t> flags_;
  std::uint32_t begin_ = 0;
  std::uint32_t end_ = 0;
  std::uint32_t count_ = 0;
};

}  // namespace vyre::interp
