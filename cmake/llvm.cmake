# The CPU back end compiles with LLVM's shared library. It is opened at run time, and only when the
# cache misses, so the build needs just its C headers and its path.
option(VYRE_LLVM "Build the CPU back end if LLVM is installed" ON)

function(vyre_is_usable_llvm result candidate)
  execute_process(COMMAND ${candidate} --version OUTPUT_VARIABLE version)
  execute_process(COMMAND ${candidate} --includedir OUTPUT_VARIABLE headers
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(version VERSION_LESS 18 OR NOT EXISTS ${headers}/llvm-c/Core.h)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(VYRE_LLVM_CONFIG NAMES llvm-config-19 llvm-config-18 llvm-config-20 llvm-config
             VALIDATOR vyre_is_usable_llvm)
if(NOT VYRE_LLVM OR NOT VYRE_LLVM_CONFIG)
  message(STATUS "Building without the CPU back end, which needs LLVM 18 or later")
  return()
endif()

execute_process(COMMAND ${VYRE_LLVM_CONFIG} --version --includedir --link-shared --libfiles
                OUTPUT_VARIABLE llvm_facts OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" llvm_facts "${llvm_facts}")
list(POP_FRONT llvm_facts llvm_version llvm_headers llvm_library)
# The name without links is in the run-time package, not only the development one.
file(REAL_PATH ${llvm_library} llvm_library)
message(STATUS "Building the CPU back end with LLVM ${llvm_version}")

set_source_files_properties(
  src/driver/cpu/compiler.cpp TARGET_DIRECTORY vyre_driver
  PROPERTIES COMPILE_DEFINITIONS
             "VYRE_LLVM_LIBRARY=\"${llvm_library}\";VYRE_LLVM_VERSION=\"${llvm_version}\""
             COMPILE_OPTIONS "-idirafter;${llvm_headers}")
target_link_libraries(vyre_driver PRIVATE ${CMAKE_DL_LIBS})
