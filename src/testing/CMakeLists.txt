find_package(nlohmann_json REQUIRED)

vyre_library(testing vyre_driver)
target_link_libraries(vyre_testing PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(vyre_testing PRIVATE VYRE_VERSION="${PROJECT_VERSION}")
