vyre_library(frontend vyre_ir)
