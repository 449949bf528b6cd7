# The Python package. It is laid out in python/tenon of the build tree as it is in a wheel.
#
# It also builds alone, against the libraries of an installed or bundled Tenon of the same sources:
#   cmake -S bindings/python -B FOLDER -DTENON_PREFIX=PREFIX
cmake_minimum_required(VERSION 3.25)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(includes ${root}/plugin_api/include ${root}/core/include ${root}/ops/include)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(TenonPython LANGUAGES CXX)
  include(cmake/Alone.cmake)
else()
  set(TENON_PREFIX ${PROJECT_BINARY_DIR})
endif()

include(cmake/FindTools.cmake)
if(missing)
  if(SKBUILD OR PROJECT_NAME STREQUAL TenonPython)
    message(FATAL_ERROR "The Python bindings need ${missing}")
  endif()
  message(STATUS "The Python bindings are left out: they need ${missing}")
  tenon_add_skipped_test(python_pytest "the Python bindings were not built: they need ${missing}")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tenon)
set(torch_packages torch transformer_engine)  # Each is bindings/torch/tenon_NAME.
set(torch_autoload ${root}/bindings/torch/_tenon_autoload.py)
# The portable kernels' library, which those of torch.compile are built on too.
set(kernel_library codegen/kernels/library codegen/kernels/group codegen/kernels/total
    families/pointwise/integer_math families/pointwise/float_math families/pointwise/more_math)
list(TRANSFORM kernel_library REPLACE ".+" "${root}/ops/\\0.tn")
file(GLOB modules CONFIGURE_DEPENDS package/*.py package/py.typed)

nanobind_add_module(tenon_python_core NB_DOMAIN tenon NB_SUPPRESS_WARNINGS NOMINSIZE
  src/arithmetic.cpp src/call.cpp src/common.cpp src/definitions.cpp src/devices.cpp src/dlpack.cpp
  src/dlpack_types.cpp src/dtypes.cpp src/foreign_streams.cpp src/framework_memory.cpp
  src/fusion_runs.cpp src/fusions.cpp src/graphs.cpp src/guest.cpp src/interrupts.cpp src/loans.cpp
  src/module.cpp src/numbers.cpp src/operands.cpp src/operators.cpp src/programs.cpp src/pytorch.cpp
  src/runtime.cpp src/scopes.cpp src/sources.cpp src/streams.cpp src/tensors.cpp src/transfers.cpp
  src/views.cpp)
target_include_directories(tenon_python_core SYSTEM PRIVATE vendor)
target_link_libraries(tenon_python_core PRIVATE Tenon::ops)
target_compile_options(tenon_python_core PRIVATE -O2)
set_target_properties(tenon_python_core PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/native/lib BUILD_WITH_INSTALL_RPATH ON)
# With a RUNPATH, the interpreter's own search path would be passed over. In a conda environment the
# system's older libstdc++ would then be loaded, and a later `import torch` would fail.
target_link_options(tenon_python_core PRIVATE LINKER:--disable-new-dtags)

# nanobind's own library is not ours to warn about or to lint.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^nanobind")
set_target_properties(${targets} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS -w -O2)

include(cmake/Layout.cmake)

add_custom_command(OUTPUT ${package}/_core.pyi ${package}/ops.pyi
  COMMAND ${CMAKE_COMMAND} -E env --modify PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python
          ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py
  DEPENDS tenon_python_core $<TARGET_FILE:Tenon::ops> write_stubs.py package/_operators.py
  COMMENT "Writing the Python stubs" VERBATIM)
add_custom_target(tenon_python ALL DEPENDS ${package}/_core.pyi ${package}/ops.pyi)

if(SKBUILD)
  include(cmake/Wheel.cmake)
elseif(TENON_BUILD_TESTS)
  add_dependencies(tenon_python tenon_host)
  set(TENON_PYTHON ${Python_EXECUTABLE} PARENT_SCOPE)
  # bindings/torch runs the file that is left out here, as it has an environment with PyTorch.
  # Python's debug allocator ends a process that makes an object without the GIL.
  tenon_add_pytest(python_pytest TESTS tests --ignore=tests/test_with_pytorch.py COST 15
                   PYTHON ${Python_EXECUTABLE} NEEDS tenon_cli tenon_minimal tenon_opencl tenon_sim
                   ENVIRONMENT PYTHONMALLOC=debug)
endif()
