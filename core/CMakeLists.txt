find_package(absl REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# By floor, lowest first. docs/architecture.md says what each holds.
add_library(tenon SHARED
  src/base/handles.cpp
  src/base/log.cpp
  src/base/plugin_lock.cpp
  src/base/process.cpp
  src/base/settings.cpp
  src/device/backlog.cpp
  src/device/device.cpp
  src/device/emulation.cpp
  src/device/waiting.cpp
  src/sync/event_pool.cpp
  src/sync/mark.cpp
  src/sync/queue.cpp
  src/memory/addresses.cpp
  src/memory/allocator.cpp
  src/memory/cache_limit.cpp
  src/memory/fault_board.cpp
  src/memory/faults.cpp
  src/memory/footprint.cpp
  src/memory/orphaned_faults.cpp
  src/memory/pool.cpp
  src/stream/activity.cpp
  src/stream/capture.cpp
  src/stream/event.cpp
  src/stream/foreign_graphs.cpp
  src/stream/graph.cpp
  src/stream/host_copy.cpp
  src/stream/stream.cpp
  src/stream/stream_set.cpp
  src/stream/transfer.cpp
  src/registry/arguments.cpp
  src/registry/defaults.cpp
  src/registry/patching.cpp
  src/registry/registry.cpp
  src/program/headers.cpp
  src/program/includes.cpp
  src/program/launch.cpp
  src/program/program.cpp
  src/dispatch/autocast.cpp
  src/dispatch/dispatch.cpp
  src/dispatch/frame.cpp
  src/dispatch/overlap.cpp
  src/dispatch/plan.cpp
  src/dispatch/plan_cache.cpp
  src/dispatch/planner.cpp
  src/dispatch/run_mover.cpp
  src/dispatch/schema_check.cpp
  src/dispatch/staging.cpp
  src/dispatch/stand_in.cpp
  src/runtime/opening.cpp
  src/runtime/report.cpp
  src/runtime/runtime.cpp
  src/api/devices.cpp
  src/api/interop.cpp
  src/api/memory.cpp
  src/api/operators.cpp
  src/api/programs.cpp
  src/api/streams.cpp)
add_library(Tenon::core ALIAS tenon)
target_include_directories(tenon PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon
  PUBLIC Tenon::plugin_api
  PRIVATE tenon_loader absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
          nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
tenon_embed(tenon src/dispatch/move_runs.tn)
tenon_version_library(tenon exports.map)

if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
  add_subdirectory(tests/patches)
endif()
