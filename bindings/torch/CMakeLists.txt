# The GPU bundle needs this plugin even from a build without the Python bindings.
tenon_add_plugin(aten_kernels SOURCES tests/aten_kernels.c DIRECTORY ${TENON_TEST_DIR}/torch)
if(NOT TENON_PYTHON)
  return()
endif()

# The tests run in the environment that `make sdks` installs.
set(environment ${TENON_SDK_DIR}/torch)

set(common PYTHON ${environment}/bin/python
    NEEDS tenon_aten_kernels tenon_cli tenon_minimal tenon_opencl tenon_sim tenon_trace)
# Whichever of the two starts first compiles the bridge, and the other waits for it.
tenon_add_pytest(torch_pytest COST 120 ${common}
                 TESTS tests --ignore tests/test_models.py --ignore-glob */test_compile*.py)
tenon_add_pytest(torch_compile_pytest COST 100 ${common}
                 TESTS tests/test_compile.py tests/test_compiled_kernels.py
                       tests/test_compiled_replays.py)
tenon_add_pytest(torch_models_pytest TESTS tests/test_models.py LABELS model COST 60 ${common})
foreach(subject architectures libraries pretrained programs)
  tenon_add_pytest(torch_${subject}_pytest TESTS tests/whole_models/test_${subject}.py LABELS model
                   COST 100 ${common})
endforeach()
tenon_add_pytest(torch_transformer_engine_pytest TESTS tests/with_transformer_engine COST 40
                 ${common})
tenon_add_pytest(torch_guest_pytest TESTS ../python/tests/test_with_pytorch.py ${common})

# Never built. It puts the bridge into compile_commands.json, for clang-tidy and for editors.
if(EXISTS ${environment}/include/ATen)
  file(GLOB sources CONFIGURE_DEPENDS tenon_torch/csrc/*.cpp)
  add_library(tenon_torch_bridge OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(tenon_torch_bridge PRIVATE Tenon::ops)
  target_include_directories(tenon_torch_bridge SYSTEM PRIVATE ${environment}/include)
  target_compile_definitions(tenon_torch_bridge PRIVATE AT_PER_OPERATOR_HEADERS)
  # PyTorch declares this class and never defines it, so clang-tidy would take it for a slip of ours.
  file(CONFIGURE OUTPUT caffe2_tensor.hpp CONTENT "namespace caffe2 { class Tensor {}; }\n")
  target_compile_options(tenon_torch_bridge PRIVATE -include
                         ${CMAKE_CURRENT_BINARY_DIR}/caffe2_tensor.hpp)
endif()
