vyre_library(ir vyre_support)

# Only the headers of FlatBuffers are needed.
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

set(schema ${PROJECT_SOURCE_DIR}/schema/program.fbs)
set(generated ${PROJECT_BINARY_DIR}/generated/schema)
add_custom_command(
  OUTPUT ${generated}/program_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${schema}
  DEPENDS ${schema}
  VERBATIM)
target_sources(vyre_ir PRIVATE ${generated}/program_generated.h)
target_include_directories(vyre_ir SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
set_source_files_properties(serialize.cpp deserialize.cpp PROPERTIES INCLUDE_DIRECTORIES
                                                                     ${generated})
