vyre_library(ir vyre_support)
