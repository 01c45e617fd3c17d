vyre_library(emit vyre_opt vyre_frontend)
