tenon_add_test(helpers_test
  SOURCES dtype_test.cpp layout_test.cpp matcher_test.cpp overlap_test.cpp text_test.cpp
  LIBRARIES Tenon::plugin_api tenon_count_allocations)

# Replaces operator new in a test program, to count this thread's calls of it.
add_library(tenon_count_allocations OBJECT allocations.cpp)
target_include_directories(tenon_count_allocations PUBLIC ${PROJECT_SOURCE_DIR})

# Every public C header compiles alone, and twice over, in both languages.
set(sources "")
set(cxx_includes "")
set(flags -fsyntax-only -pedantic-errors -Wall -Wextra -Wundef -Wconversion -Wsign-conversion
          -Wshadow -Werror)
foreach(part plugin_api core ops)
  set(root ${PROJECT_SOURCE_DIR}/${part}/include)
  list(APPEND flags -I${root})
  file(GLOB_RECURSE headers RELATIVE ${root} CONFIGURE_DEPENDS ${root}/*.h)
  foreach(header IN LISTS headers)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.in)
    file(CONFIGURE OUTPUT ${source}
         CONTENT "#include <${header}>\n#include <${header}>\ntypedef int not_empty;\n")
    list(APPEND sources ${source})
  endforeach()
  file(GLOB_RECURSE headers RELATIVE ${root} CONFIGURE_DEPENDS ${root}/*.hpp)
  foreach(header IN LISTS headers)
    string(APPEND cxx_includes "#include <${header}>\n")
  endforeach()
endforeach()
add_test(NAME headers_compile_as_c11
         COMMAND ${CMAKE_C_COMPILER} ${flags} -std=c11 -Wstrict-prototypes -x c ${sources})
add_test(NAME headers_compile_as_cxx
         COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++17 -x c++ ${sources})

# With pkg-config they are no system headers, so their warnings would be the user's. Templates warn
# only once they are instantiated.
set(wrappers ${CMAKE_CURRENT_BINARY_DIR}/wrappers.in)
file(CONFIGURE OUTPUT ${wrappers} CONTENT "${cxx_includes}template class tenon::Function<void*>;\n")
add_test(NAME wrappers_compile_without_warnings
         COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++20 -x c++ -include ${wrappers}
                 ${PROJECT_SOURCE_DIR}/examples/hello/hello.cpp)
add_test(NAME wrappers_ask_for_cxx20
         COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++17 -Wfatal-errors -x c++ ${wrappers})
set_tests_properties(wrappers_ask_for_cxx20 PROPERTIES PASS_REGULAR_EXPRESSION "-std=c\\+\\+20")
