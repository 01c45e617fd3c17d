#include "support/bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "support/error.h"

namespace vyre {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

// Fresh pages are zero already, and huge ones spare the run most of its page faults.
Bytes map_zero_pages(std::size_t size) {
  const std::size_t length = size + 2 * kHugePage;
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw system_failure("cannot allocate {} bytes of memory", size);
  std::shared_ptr<void> owner(pages, [length](void* start) { munmap(start, length); });
  madvise(pages, length, MADV_HUGEPAGE);
  std::size_t room = length;
  std::align(kHugePage, size, pages, room);
  return {std::move(owner), {static_cast<std::byte*>(pages), size}};
}

}  // namespace

Bytes Bytes::zeros(std::size_t size) {
  if (size >= kHugePage / 2) return map_zero_pages(size);
  static constexpr std::align_val_t kAligned{kAlignment};
  auto* block = static_cast<std::byte*>(::operator new(size, kAligned));
  std::fill_n(block, size, std::byte{0});
  return {std::shared_ptr<void>(block, [](void* start) { ::operator delete(start, kAligned); }),
          {block, size}};
}

Bytes Bytes::copy_of(std::span<const std::byte> source) {
  Bytes copy = zeros(source.size());
  std::copy(source.begin(), source.end(), copy.data());
  return copy;
}

}  // namespace vyre
