vyre_library(emit vyre_opt vyre_frontend)

find_package(nlohmann_json REQUIRED)
target_link_libraries(vyre_emit PRIVATE nlohmann_json::nlohmann_json)
