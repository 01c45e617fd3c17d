#include "ir/buffer_store.h"

#include <algorithm>
#include <cstring>

#include "ir/launch_plan.h"
#include "ir/located.h"

namespace vyre {
namespace {

template <typename Bits>
void canonicalise_nans(const Bytes& data, Scalar type) {
  const auto infinity = static_cast<Bits>(Literal::highest(type).bits);
  const auto nan = static_cast<Bits>(Literal::nan(type).bits);
  const auto magnitude = static_cast<Bits>(sign_bit_of(type) - 1);
  for (std::size_t at = 0; at < data.size(); at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, data.data() + at, sizeof bits);
    if ((bits & magnitude) > infinity) std::memcpy(data.data() + at, &nan, sizeof nan);
  }
}

// The data as kernels may assume it: bools are 0 or 1, and an inout, whose untouched elements are
// output too, has only the positive quiet NaN. The caller's bytes are never changed.
Bytes prepared(const Buffer& buffer, const Bytes& data) {
  const Scalar type = buffer.type.element;
  const std::span<std::byte> bytes = data.span();
  const bool odd_bools =
      type == Scalar::Bool &&
      std::any_of(bytes.begin(), bytes.end(), [](std::byte b) { return b > std::byte{1}; });
  if (!odd_bools && buffer.role != Role::InOut) return data;

  Bytes copy = Bytes::copy_of(bytes);
  if (odd_bools) {
    for (std::byte& b : copy.span()) b = std::min(b, std::byte{1});
  }
  if (type == Scalar::F16 || type == Scalar::BF16) canonicalise_nans<std::uint16_t>(copy, type);
  if (type == Scalar::F32) canonicalise_nans<std::uint32_t>(copy, type);
  if (type == Scalar::F64) canonicalise_nans<std::uint64_t>(copy, type);
  return copy;
}

}  // namespace

BufferStore::BufferStore(const Program& program, const Tensors& inputs, const DimValues& dims,
                         Executor& executor)
    : program_(program),
      dims_(dims),
      executor_(executor),
      buffers_(program.buffers.size()),
      sizes_(program.buffers.size()) {
  std::map<std::string_view, const Bytes*> given;
  for (const NamedTensor& input : inputs) given.emplace(input.name, &input.tensor.data);
  for (const BufferId id : program.buffers.ids()) {
    const Buffer& buffer = program.buffers[id];
    if (buffer.role == Role::Const) buffers_[id].first_contents = &buffer.data;
    if (!is_input(buffer.role)) continue;
    const auto found = given.find(buffer.name);
    if (found == given.end() || found->second->size() != byte_size(buffer, dims)) {
      internal_error("the inputs are not those that the dimensions were bound from");
    }
    buffers_[id].first_contents = found->second;
  }
}

void BufferStore::begin_run(bool restore_inouts) {
  restore_inouts_ = restore_inouts;
  for (const BufferId id : buffers_.ids()) {
    buffers_[id].slot = static_cast<Slot>(id);
    buffers_[id].in_use = false;
  }
}

Slot BufferStore::slot(BufferId buffer) {
  if (!std::exchange(buffers_[buffer].in_use, true)) fill(buffer);
  return buffers_[buffer].slot;
}

Bytes BufferStore::read(BufferId buffer, std::size_t offset, std::size_t size) {
  return size == 0 ? Bytes() : executor_.read(slot(buffer), offset, size);
}

Bytes BufferStore::read(BufferId buffer) {
  return read(buffer, 0, byte_size(program_.buffers[buffer], dims_));
}

void BufferStore::swap(BufferId first, BufferId second) {
  const Slot was_first = slot(first);
  buffers_[first].slot = slot(second);
  buffers_[second].slot = was_first;
}

void BufferStore::save(BufferId buffer) {
  State& state = buffers_[buffer];
  if (!state.saved) state.saved = sizes_.add(std::nullopt);
  allocate(*state.saved, *sizes_[slot(buffer)]);
  executor_.copy(*state.saved, state.slot);
}

void BufferStore::restore(BufferId buffer) {
  executor_.copy(buffers_[buffer].slot, *buffers_[buffer].saved);
}

void BufferStore::fill(BufferId id) {
  const Buffer& buffer = program_.buffers[id];
  State& state = buffers_[id];
  if (state.first_contents == nullptr) {
    const std::uint64_t size =
        located(program_, buffer.origin, [&] { return byte_size(buffer, dims_); });
    allocate(state.slot, size);
    if (size > 0 && (buffer.needs_fill || id == program_.status)) executor_.zero(state.slot);
  } else if (!sizes_[state.slot]) {
    upload(state.slot, id);
  } else if (buffer.role == Role::InOut && restore_inouts_) {
    if (!state.original) {
      state.original = sizes_.add(std::nullopt);
      upload(*state.original, id);
    }
    executor_.copy(state.slot, *state.original);
  }
}

void BufferStore::upload(Slot slot, BufferId id) {
  const Buffer& buffer = program_.buffers[id];
  const Bytes data = prepared(buffer, *buffers_[id].first_contents);
  executor_.upload(slot, data, is_writable(buffer.role));
  sizes_[slot] = data.size();
}

void BufferStore::allocate(Slot slot, std::size_t size) {
  if (std::exchange(sizes_[slot], size) != size) executor_.allocate(slot, size);
}

}  // namespace vyre
