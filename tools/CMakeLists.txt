include(GNUInstallDirs)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp common/*.h)
add_library(vyre_tools STATIC ${common_sources})
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
target_include_directories(vyre_tools PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(vyre_tools PUBLIC vyre_driver PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(common/command_line.cpp PROPERTIES
                            COMPILE_DEFINITIONS VYRE_VERSION="${PROJECT_VERSION}"
                            COMPILE_OPTIONS -O1)

# vyre_tool(NAME library...): the command NAME, from NAME.cpp and the folder NAME, and its page.
function(vyre_tool name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}.cpp ${name}/*.cpp ${name}/*.h)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE vyre_tools ${ARGN})
  install(TARGETS ${name})

  set(template ${PROJECT_SOURCE_DIR}/man/${name}.1.in)
  set(script ${PROJECT_SOURCE_DIR}/man/fill_page.cmake)
  file(GLOB parts ${PROJECT_SOURCE_DIR}/man/parts/*.man)
  set(page ${PROJECT_BINARY_DIR}/share/man/man1/${name}.1)
  add_custom_command(
    OUTPUT ${page}
    COMMAND ${CMAKE_COMMAND} -DTOOL=$<TARGET_FILE:${name}> -DTEMPLATE=${template} -DPAGE=${page}
            -DVERSION=${PROJECT_VERSION} -P ${script}
    DEPENDS ${name} ${template} ${script} ${parts}
    VERBATIM)
  add_custom_target(${name}-page ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endfunction()

vyre_tool(vyre-build)
vyre_tool(vyre-opt)
vyre_tool(vyre-interp)
vyre_tool(vyre-emit)
vyre_tool(vyre-run)
vyre_tool(vyre-test vyre_testing)
