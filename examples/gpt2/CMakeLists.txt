find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

add_library(tenon_gpt2 STATIC checkpoint.cpp command.cpp config.cpp files.cpp generator.cpp model.cpp
                              safetensors.cpp tokenizer.cpp tokenizer_files.cpp weights.cpp words.cpp)
target_include_directories(tenon_gpt2 PUBLIC . PRIVATE ${PCRE2_INCLUDE_DIR} ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_gpt2 PUBLIC Tenon::ops nlohmann_json::nlohmann_json
                      PRIVATE absl::strings CLI11::CLI11 ${PCRE2_LIBRARY})
# The time goes to the kernels. Optimizing the parsers further would only slow the build.
target_compile_options(tenon_gpt2 PRIVATE $<$<CONFIG:Release>:-Og>)

add_executable(tenon-gpt2 main.cpp)
target_link_libraries(tenon-gpt2 PRIVATE tenon_gpt2)

# In the build tree, so that the GPU bundle has them.
foreach(script peer.py program.py reference.py)
  configure_file(${script} ${PROJECT_BINARY_DIR}/examples/gpt2/${script} COPYONLY)
endforeach()

if(TENON_BUILD_TESTS)
  add_library(gpt2_test_support STATIC tests/support.cpp)
  target_link_libraries(gpt2_test_support PUBLIC tenon_gpt2 tenon_testing)
  target_compile_options(gpt2_test_support PRIVATE -O0)

  tenon_add_test(gpt2_test SOURCES tests/files_test.cpp tests/generate_test.cpp
                 LIBRARIES gpt2_test_support NEEDS tenon_host tenon_minimal)
  tenon_add_test(gpt2_model_test SOURCES tests/model_test.cpp LIBRARIES gpt2_test_support
                 NEEDS tenon_host tenon_minimal LABELS model COST 100)
  tenon_embed(gpt2_model_test tests/expected.json)

  add_test(NAME gpt2_fetch COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-gpt2.sh)
  set_tests_properties(gpt2_fetch PROPERTIES LABELS model FIXTURES_SETUP gpt2 TIMEOUT 3600 COST 100)
  set_tests_properties(gpt2_model_test PROPERTIES FIXTURES_REQUIRED gpt2)
endif()
