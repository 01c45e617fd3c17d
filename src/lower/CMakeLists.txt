vyre_library(lower vyre_ir)
