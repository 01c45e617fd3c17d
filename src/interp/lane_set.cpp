#include "interp/lane_set.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace vyre::interp {

void LaneSet::clear() {
  std::fill(flags_.begin() + begin_, flags_.begin() + end_, 0);
  begin_ = end_ = count_ = 0;
}

void LaneSet::assign_first(std::uint32_t count) {
  clear();
  std::fill_n(flags_.begin(), count, 1);
  end_ = count_ = count;
}

void LaneSet::remove(std::uint32_t lane) {
  flags_[lane] = 0;
  --count_;
  tighten();
}

void LaneSet::absorb(LaneSet& other) {
  if (other.empty()) return;
  if (empty()) {
    std::swap(*this, other);
    return;
  }
  std::uint8_t* const own = flags_.data();
  const std::uint8_t* const theirs = other.flags();
  const std::size_t end = other.end_;
#pragma omp simd
  for (std::size_t lane = other.begin_; lane < end; ++lane) own[lane] |= theirs[lane];
  cover(other);
  count_ += other.count_;
  other.clear();
}

void LaneSet::keep_where(const std::uint8_t* condition, LaneSet& rest) {
  std::uint8_t* const own = flags_.data();
  const std::size_t end = end_;
  std::uint16_t kept = 0;
#pragma omp simd reduction(+ : kept)
  for (std::size_t lane = begin_; lane < end; ++lane) kept += own[lane] & condition[lane];
  if (kept == count_) return;
  if (kept == 0) return rest.absorb(*this);

  std::uint8_t* const others = rest.flags_.data();
#pragma omp simd
  for (std::size_t lane = begin_; lane < end; ++lane) {
    const std::uint8_t stays = own[lane] & condition[lane];
    others[lane] |= own[lane] ^ stays;
    own[lane] = stays;
  }
  rest.cover(*this);
  rest.count_ += count_ - kept;
  rest.tighten();
  count_ = kept;
  tighten();
}

void LaneSet::cover(const LaneSet& other) {
  begin_ = empty() ? other.begin_ : std::min(begin_, other.begin_);
  end_ = std::max(end_, other.end_);
}

void LaneSet::tighten() {
  if (empty()) return clear();
  const std::uint8_t* const span = flags() + begin_;
  const auto* first = static_cast<const std::uint8_t*>(std::memchr(span, 1, end_ - begin_));
  const auto* last = static_cast<const std::uint8_t*>(memrchr(span, 1, end_ - begin_));
  begin_ = static_cast<std::uint32_t>(first - flags());
  end_ = static_cast<std::uint32_t>(last - flags()) + 1;
}

}  // namespace vyre::interp
