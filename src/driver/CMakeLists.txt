vyre_library(driver vyre_emit vyre_interp vyre_ops)
# The cache is keyed on the build id of the executable.
target_link_options(vyre_driver INTERFACE LINKER:--build-id)
