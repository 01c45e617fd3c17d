# One test program for each layer, from the folder of that name, linked with the layers it may use.
find_package(doctest REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)

add_library(vyre_test_main STATIC main.cpp)
target_link_libraries(vyre_test_main PUBLIC doctest::doctest)
target_include_directories(vyre_test_main PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_compile_definitions(vyre_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# Optimising the assertions costs more build time than it saves in running them.
target_compile_options(vyre_test_main PUBLIC -O0)

function(vyre_unit_test layer)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test-${layer} ${sources})
  set_target_properties(test-${layer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                 ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(test-${layer} PRIVATE vyre_test_main ${ARGN})
  add_test(NAME unit-${layer} COMMAND test-${layer})
endfunction()

vyre_unit_test(support vyre_support)

vyre_unit_test(ir vyre_ir PkgConfig::MPFR)

vyre_unit_test(frontend vyre_ops)

vyre_unit_test(interp vyre_interp vyre_ops)

vyre_unit_test(ops vyre_interp vyre_ops PkgConfig::MPFR)

vyre_unit_test(lower vyre_opt vyre_interp vyre_ops)

vyre_unit_test(opt vyre_opt vyre_interp vyre_ops)

pkg_check_modules(SPIRV_TOOLS REQUIRED IMPORTED_TARGET SPIRV-Tools)
vyre_unit_test(emit vyre_emit vyre_ops PkgConfig::SPIRV_TOOLS)
target_compile_definitions(test-emit PRIVATE VYRE_CORPUS="${PROJECT_SOURCE_DIR}/tests/corpus")

vyre_unit_test(driver vyre_driver)

vyre_unit_test(testing vyre_testing)
