vyre_library(interp vyre_ir)

# The interpreter's speed is that of its loops over lanes. vyre has neither errno nor traps, so
# these options let the loops vectorise and change no result.
set(lane_options -fopenmp-simd -fno-math-errno -fno-trapping-math)
target_compile_options(vyre_interp PRIVATE ${lane_options})
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/ir/evaluate.cpp TARGET_DIRECTORY vyre_ir
                            PROPERTIES COMPILE_OPTIONS "${lane_options}")
