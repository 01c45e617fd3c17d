vyre_library(driver vyre_emit vyre_interp vyre_ops)
