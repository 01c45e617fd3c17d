vyre_library(interp vyre_ir)
