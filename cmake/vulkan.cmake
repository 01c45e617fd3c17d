# The Vulkan back end needs only headers: volk opens libvulkan when a run asks for it.
find_package(SPIRV-Headers REQUIRED)
target_link_libraries(vyre_emit PRIVATE SPIRV-Headers::SPIRV-Headers)

find_path(VULKAN_INCLUDE_DIR vulkan/vulkan.h REQUIRED)
find_path(VOLK_INCLUDE_DIR volk.c REQUIRED)
target_include_directories(vyre_driver SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR} ${VOLK_INCLUDE_DIR})
target_link_libraries(vyre_driver PRIVATE SPIRV-Headers::SPIRV-Headers ${CMAKE_DL_LIBS})
