cmake_minimum_required(VERSION 3.25)
project(vyre VERSION 0.1.0 LANGUAGES C CXX)

option(VYRE_TESTS "Build the tests" ON)
option(VYRE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(VyreTargets)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# Each layer may use only those before it.
foreach(layer support ir frontend interp ops lower opt emit driver testing)
  add_subdirectory(src/${layer})
endforeach()

# What each back end needs from outside.
foreach(backend llvm vulkan)
  include(${PROJECT_SOURCE_DIR}/cmake/${backend}.cmake)
endforeach()

add_subdirectory(tools)
add_subdirectory(bench)

if(VYRE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
