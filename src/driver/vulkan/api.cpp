#define VOLK_IMPLEMENTATION
#include "driver/vulkan/api.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include "support/error.h"

namespace vyre::vulkan {
namespace {

// The validation layer reports on the thread of the call that it objects to.
thread_local std::string complaint;

VKAPI_ATTR VkBool32 VKAPI_CALL note_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                              VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                                              const VkDebugUtilsMessengerCallbackDataEXT* data,
                                              void* /*user*/) {
  if (complaint.empty()) complaint = data->pMessage;
  return VK_FALSE;
}

Error take_complaint() {
  return system_failure("the Vulkan validation layer reports: {}", std::exchange(complaint, {}));
}

VkInstance create_instance() {
  if (volkInitialize() != VK_SUCCESS || volkGetInstanceVersion() < VK_API_VERSION_1_2)
    return nullptr;
  const std::uint32_t validating = is_switched_on("VYRE_VULKAN_VALIDATE") ? 1 : 0;
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const char* const extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pApplicationName = "vyre",
                                         .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application,
                                     .enabledLayerCount = validating,
                                     .ppEnabledLayerNames = &layer,
                                     .enabledExtensionCount = validating,
                                     .ppEnabledExtensionNames = &extension};
  VkInstance created = nullptr;
  const VkResult result = vkCreateInstance(&info, nullptr, &created);
  if (result == VK_ERROR_LAYER_NOT_PRESENT) {
    throw system_failure("VYRE_VULKAN_VALIDATE is set, but there is no validation layer")
        .with_remedy("install vulkan-validationlayers");
  }
  if (result != VK_SUCCESS) return nullptr;
  volkLoadInstance(created);
  if (validating != 0) {
    const VkDebugUtilsMessengerCreateInfoEXT listener = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                       VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = note_complaint};
    VkDebugUtilsMessengerEXT messenger = nullptr;
    check(vkCreateDebugUtilsMessengerEXT(created, &listener, nullptr, &messenger),
          "listen to the validation layer");
  }
  return created;
}

std::string reason_for(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_TOO_MANY_OBJECTS: return "the device allows no more allocations";
    case VK_ERROR_DEVICE_LOST: return "the device was lost, perhaps to a limit on a kernel's time";
    default: return fmt::format("the driver gave error {}", static_cast<int>(result));
  }
}

}  // namespace

bool is_switched_on(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

// Never destroyed: drivers take long to load again, and some cannot be unloaded during exit.
VkInstance instance() {
  static VkInstance the_instance = create_instance();
  return the_instance;
}

void check(VkResult result, std::string_view doing) {
  if (!complaint.empty()) throw take_complaint();
  if (result < 0) throw system_failure("Vulkan could not {}: {}", doing, reason_for(result));
}

void DeviceDestroyer::operator()(VkDevice device) const {
  vkDestroyDevice(device, nullptr);
  if (complaint.empty()) return;
  // Nothing can be thrown from here, and no later call would report it.
  std::fputs(render(take_complaint(), "vyre").c_str(), stderr);
  std::exit(static_cast<int>(ExitStatus::SystemFailure));
}

}  // namespace vyre::vulkan
