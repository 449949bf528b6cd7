# The checks that hold a build to the ABI of every release. See docs/compatibility.md.
add_executable(tenon_list_operators list_operators.c)
target_link_libraries(tenon_list_operators PRIVATE Tenon::ops)
set_target_properties(tenon_list_operators PROPERTIES OUTPUT_NAME list_operators
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/abi)

# For the project's warnings and linters. The tests build each release's copy of them.
add_library(tenon_abi_samples OBJECT samples/client.c samples/acme/plugin.c)
set_target_properties(tenon_abi_samples PROPERTIES UNITY_BUILD OFF)
target_link_libraries(tenon_abi_samples PRIVATE Tenon::ops tenon_template_sources)

find_program(TENON_ABIDIFF abidiff)
if(TENON_ABIDIFF AND TARGET tenon_python)
  tenon_add_pytest(abi_pytest TESTS tests COST 25 PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python
                   NEEDS tenon_list_operators tenon_installed)
else()
  tenon_add_skipped_test(abi_pytest "it needs abidiff and pytest, which `make sdks` installs")
endif()
