# Settings and helpers shared by every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Host arithmetic defines vyre's results, so the compiler may never contract a * b + c.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wno-missing-field-initializers
                    $<$<BOOL:${VYRE_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside plain std::string concatenation (its bug 105329).
  add_compile_options(-Wno-restrict)
endif()

# vyre_library(NAME dependency...): the sources in and below this folder, as vyre_NAME.
function(vyre_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
  add_library(vyre_${name} STATIC ${sources})
  set_target_properties(vyre_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(vyre_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(vyre_${name} PUBLIC ${ARGN})
endfunction()
