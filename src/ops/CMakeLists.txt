vyre_library(ops vyre_frontend)

# The library's own vyre source is compiled into the tools as text.
file(GLOB_RECURSE paths RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.vyre)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
set(EMBEDDED_SOURCES "")
foreach(path IN LISTS paths)
  file(READ ${path} text)
  string(APPEND EMBEDDED_SOURCES "  if (path == \"${path}\") return R\"vyre(${text})vyre\";\n")
endforeach()
configure_file(embedded_sources.cpp.in embedded_sources.cpp @ONLY)
target_sources(vyre_ops PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_sources.cpp)
