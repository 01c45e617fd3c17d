# Each C++ file here is a program, built on request as the target bench-NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench-${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench-${name} PRIVATE vyre_driver)
endforeach()

# It shares its references with the tests, and so needs MPFR as they do.
if(VYRE_TESTS)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)
  find_package(TBB REQUIRED)
  target_link_libraries(bench-math_accuracy PRIVATE vyre_tools PkgConfig::MPFR TBB::tbb)
endif()
