# For the project's warnings and linters. tools/scripts/test-linking.sh builds it as a user does, with
# the projects in installed/ and fetched/.
if(TENON_BUILD_TESTS)
  add_library(tenon_linking_sources OBJECT matmul.c)
  target_link_libraries(tenon_linking_sources PRIVATE Tenon::ops)
endif()
