vyre_library(opt vyre_lower)
