vyre_library(ops vyre_frontend)
