find_package(hwy REQUIRED CONFIG)

# Serial and static: it starts no threads, and its symbols cannot bind to another BLAS in the process.
find_library(TENON_OPENBLAS libopenblas.a PATH_SUFFIXES openblas-serial REQUIRED)
find_path(TENON_OPENBLAS_INCLUDE cblas.h PATH_SUFFIXES openblas-serial REQUIRED)

# What the plugin's own tests link too.
add_library(tenon_host_parts STATIC
  blas.cpp convert.cpp element_loops.cpp gathered_product.cpp matrix.cpp panel_loops.cpp product.cpp
  tap_loops.cpp thread_pool.cpp tile_product.cpp tile_units.cpp vector_loops.cpp workspace.cpp)
# Highway includes three again for each instruction set, and the last inlines all that it can see.
set_source_files_properties(panel_loops.cpp tap_loops.cpp vector_loops.cpp tile_units.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(tenon_host_parts PUBLIC .)
target_include_directories(tenon_host_parts SYSTEM PRIVATE ${TENON_OPENBLAS_INCLUDE})
target_link_libraries(tenon_host_parts
  PUBLIC tenon_descriptions Threads::Threads PRIVATE hwy::hwy ${TENON_OPENBLAS})
# Random numbers must have the same bits everywhere, so the compiler may not fuse. No kernel reads
# errno or the floating-point flags, and without them plain loops vectorize.
target_compile_options(tenon_host_parts PUBLIC -ffp-contract=off -fno-math-errno -fno-trapping-math)
# SSSE3 would add compile time for CPUs that are gone. The loops keep vectors in arrays, as SVE's
# cannot be.
target_compile_definitions(tenon_host_parts PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# See blas.cpp.
target_link_options(tenon_host_parts INTERFACE
  LINKER:--wrap=blas_memory_alloc,--wrap=blas_memory_free,--wrap=gotoblas_dynamic_quit,--wrap=getenv
  LINKER:--undefined=__wrap_blas_memory_alloc)

# OpenBLAS has kernels for twenty generations of x86, 25 MB in all. Naming the table of one as that
# of another, which its CPUs can also run, leaves its kernels out.
function(tenon_openblas_stand_in kept)
  foreach(dropped IN LISTS ARGN)
    target_link_options(tenon_host_parts INTERFACE
      LINKER:--defsym=gotoblas_${dropped}=gotoblas_${kept})
  endforeach()
endfunction()
if(TENON_OPENBLAS MATCHES "x86_64-linux-gnu/openblas-serial")  # Debian's has them all.
  tenon_openblas_stand_in(PRESCOTT
    ATOM BARCELONA BOBCAT CORE2 DUNNINGTON NANO NEHALEM OPTERON_SSE3 PENRYN)
  tenon_openblas_stand_in(SANDYBRIDGE BULLDOZER EXCAVATOR PILEDRIVER STEAMROLLER)
  tenon_openblas_stand_in(HASWELL ZEN)
  tenon_openblas_stand_in(SKYLAKEX COOPERLAKE)
endif()

# The text of every family's items, each in a namespace of its own. See items.cpp.
file(GLOB items CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ops/families/*/*_items.tn)
set(includes "#include \"ops/families/spans.tn\"\n")
foreach(file IN LISTS items)
  cmake_path(GET file STEM name)
  cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  string(APPEND includes "namespace ${name} {\n#include \"${file}\"\n}\n")
endforeach()
file(CONFIGURE OUTPUT all_items.inc CONTENT "${includes}#undef HOLDER\n#undef V\n#undef IS_FLOAT\n")
set_source_files_properties(items.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # Else arrays are cleared in halves of a vector, and a load of the whole waits for those.
  set_source_files_properties(items.cpp PROPERTIES COMPILE_OPTIONS -mtune=skylake-avx512)
endif()

tenon_add_plugin(host SOURCES
  attention.cpp attention_gradient.cpp convolution.cpp copy.cpp generators.cpp grouped.cpp images.cpp
  indexing.cpp items.cpp kernels.cpp list_map.cpp map.cpp matmul.cpp maxima_gradient.cpp
  normalizations.cpp passes.cpp plugin.cpp quantized.cpp reductions.cpp scan.cpp scatter.cpp
  sorting.cpp tapped_folds.cpp tapped_moves.cpp taps.cpp)
target_compile_options(tenon_host PRIVATE -fopenmp-simd)
target_link_libraries(tenon_host PRIVATE tenon_host_parts tenon_plugin_common)
add_subdirectory(compiler)

tenon_add_test(host_test
  SOURCES tests/product_test.cpp tests/thread_pool_test.cpp tests/tile_product_test.cpp
          tests/vector_loops_test.cpp
  LIBRARIES tenon_host_parts LABELS cpu)
