set(VYRE_REQUIRED_BACKENDS "" CACHE STRING
    "Back ends whose absence fails their tests, rather than skipping them")

configure_file(environment.cmake.in environment.cmake @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/environment.cmake)

add_subdirectory(unit)
add_subdirectory(cli)

foreach(backend interp ptxas cuda vulkan cpu)
  add_test(NAME corpus-${backend} COMMAND vyre-test --backend ${backend} tests/corpus
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME random-${backend} COMMAND vyre-test --backend ${backend} --random 300 --seed 1)
  if(NOT backend IN_LIST VYRE_REQUIRED_BACKENDS)
    # The status of a device that does not open.
    set_tests_properties(corpus-${backend} random-${backend} PROPERTIES SKIP_RETURN_CODE 3)
  endif()
endforeach()

# On a machine with AVX-512, the CPU's usual tests leave its narrower vectors untried.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_test(NAME corpus-cpu-avx2 COMMAND vyre-test --backend cpu arithmetic kernels simd
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/corpus)
  set_tests_properties(corpus-cpu-avx2 PROPERTIES ENVIRONMENT VYRE_CPU=avx2 SKIP_RETURN_CODE 3)
endif()

# The system's Python has the NumPy that scripts/setup installs.
find_program(VYRE_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME reference
         COMMAND ${VYRE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/reference/expect.py --check
                 --interpreter $<TARGET_FILE:vyre-interp>)
