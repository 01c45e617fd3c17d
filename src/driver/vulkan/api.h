// Vulkan's entry points, errors and handles.
#pragma once

#include <volk.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

namespace vyre::vulkan {

// Whether an environment variable is set to 1.
bool is_switched_on(const char* variable);

// Opens libvulkan on first use, for the life of the process. Null if there is no driver for Vulkan
// 1.2.
VkInstance instance();

// Throws a system failure if a call failed, or if the validation layer has complained about any on
// this thread. `doing` completes "Vulkan could not ...".
void check(VkResult result, std::string_view doing);

// Vulkan's two calls for a list: one for its length, and one for its items.
template <typename Item, typename Query>
std::vector<Item> enumerate(const Query& query) {
  std::uint32_t count = 0;
  query(&count, static_cast<Item*>(nullptr));
  std::vector<Item> items(count);
  query(&count, items.data());
  items.resize(count);
  return items;
}

template <typename Handle>
struct Destroyer {
  VkDevice device = nullptr;
  void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*) = nullptr;
  void operator()(Handle handle) const { destroy(device, handle, nullptr); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

template <typename Handle, typename Info>
Owned<Handle> create(VkDevice device,
                     VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const std::type_identity_t<Info>& info, std::string_view doing) {
  Handle handle = nullptr;
  const VkResult result = make(device, &info, nullptr, &handle);
  Owned<Handle> owned(result == VK_SUCCESS ? handle : nullptr, {device, destroy});
  check(result, doing);
  return owned;
}

struct DeviceDestroyer {
  void operator()(VkDevice device) const;
};

}  // namespace vyre::vulkan
