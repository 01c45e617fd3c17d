# Each script drives the built commands as a user would; see harness.bash.
file(GLOB scripts CONFIGURE_DEPENDS *.sh)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME cli-${name} COMMAND bash ${script} ${PROJECT_BINARY_DIR})
  set_tests_properties(cli-${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120
                                              ENVIRONMENT CMAKE=${CMAKE_COMMAND})
endforeach()
