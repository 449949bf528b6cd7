find_package(absl REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_library(tenon SHARED
  src/activity.cpp
  src/addresses.cpp
  src/allocator.cpp
  src/api/devices.cpp
  src/api/interop.cpp
  src/api/memory.cpp
  src/api/operators.cpp
  src/api/programs.cpp
  src/api/streams.cpp
  src/arguments.cpp
  src/autocast.cpp
  src/backlog.cpp
  src/cache_limit.cpp
  src/capture.cpp
  src/device.cpp
  src/dispatch.cpp
  src/emulation.cpp
  src/event.cpp
  src/event_pool.cpp
  src/fault_board.cpp
  src/faults.cpp
  src/footprint.cpp
  src/foreign_graphs.cpp
  src/frame.cpp
  src/graph.cpp
  src/handles.cpp
  src/headers.cpp
  src/host_copy.cpp
  src/includes.cpp
  src/launch.cpp
  src/log.cpp
  src/mark.cpp
  src/overlap.cpp
  src/patching.cpp
  src/plan.cpp
  src/plan_cache.cpp
  src/plugin_lock.cpp
  src/pool.cpp
  src/process.cpp
  src/program.cpp
  src/queue.cpp
  src/registry.cpp
  src/report.cpp
  src/run_mover.cpp
  src/runtime.cpp
  src/settings.cpp
  src/staging.cpp
  src/stand_in.cpp
  src/stream.cpp
  src/stream_set.cpp
  src/transfer.cpp
  src/waiting.cpp)
add_library(Tenon::core ALIAS tenon)
target_include_directories(tenon PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon
  PUBLIC Tenon::plugin_api
  PRIVATE tenon_loader absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
          nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
tenon_embed(tenon src/move_runs.tn)
tenon_version_library(tenon exports.map)

if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
  add_subdirectory(tests/patches)
endif()
