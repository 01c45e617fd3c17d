# Makes the manual page PAGE from TEMPLATE. @OPTIONS@ is the option list that TOOL prints, @VERSION@
# is the version, and @NAME@ is the text of parts/NAME.man.
execute_process(COMMAND ${TOOL} --manual-options OUTPUT_VARIABLE OPTIONS
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(GLOB parts ${CMAKE_CURRENT_LIST_DIR}/parts/*.man)
foreach(part ${parts})
  cmake_path(GET part STEM name)
  file(READ ${part} text)
  string(STRIP "${text}" ${name})
endforeach()
configure_file(${TEMPLATE} ${PAGE} @ONLY)
file(TOUCH ${PAGE})
