# An object library, so that the portable kernels' tests can plan fusions for other devices.
add_library(tenon_fusion OBJECT
  axes.cpp contraction.cpp executable.cpp generated.cpp graph.cpp host_threads.cpp lowering.cpp
  multiply.cpp node.cpp product.cpp report.cpp rules.cpp schedule.cpp scheduler.cpp shapes.cpp
  stage_call.cpp terms.cpp tile_walk.cpp tiles.cpp words.cpp)
target_include_directories(tenon_fusion PUBLIC ${PROJECT_SOURCE_DIR}/ops/include)
target_link_libraries(tenon_fusion PUBLIC tenon_portable)
# Nearly all of it runs once for each signature, and is not worth slower builds.
target_compile_options(tenon_fusion PRIVATE -O1)
target_sources(tenon_ops PRIVATE $<TARGET_OBJECTS:tenon_fusion>
               api_call.cpp api_define.cpp api_run.cpp known_outputs.cpp operator.cpp)

add_subdirectory(tests)
