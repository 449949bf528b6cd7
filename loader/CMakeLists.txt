find_package(absl REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_path(TENON_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# What the loader and the probe's helper share.
add_library(tenon_loader_base STATIC failure.cpp files.cpp interrupt.cpp library.cpp trial.cpp)
target_include_directories(tenon_loader_base PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(tenon_loader_base PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(tenon_loader_base PUBLIC Tenon::plugin_api absl::strings Threads::Threads
                      ${CMAKE_DL_LIBS} PRIVATE Boost::headers)

add_executable(tenon_probe probe/footprint.cpp probe/main.cpp probe/worker.cpp)
target_link_libraries(tenon_probe PRIVATE tenon_loader_base)
set_target_properties(tenon_probe PROPERTIES OUTPUT_NAME tenon-probe
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon)

add_library(tenon_loader STATIC cache_file.cpp discovery.cpp loader.cpp manifest.cpp patches.cpp
                                prober.cpp spawn.cpp tables.cpp verdicts.cpp)
target_include_directories(tenon_loader SYSTEM PRIVATE ${TENON_XXHASH_INCLUDE_DIR})
target_link_libraries(tenon_loader PUBLIC tenon_loader_base PRIVATE nlohmann_json::nlohmann_json)
add_dependencies(tenon_loader tenon_probe)

if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
