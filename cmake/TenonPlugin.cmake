# What find_package(Tenon) gives a vendor. Tenon's own plugins are built with the same functions.
include_guard(GLOBAL)

# Exports only the symbols that match PATTERN. Hidden visibility alone leaves those of the standard
# library. The library is never unloaded: threads and thread-local objects may outlive any handle.
function(tenon_export_only target pattern)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete
                      LINKER:--no-undefined)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# tenon_add_plugin(NAME SOURCES file... [DIRECTORY folder])
# Builds libtenon_NAME.so as the target tenon_NAME, with tenon_plugin_entry as its one export. It
# goes to DIRECTORY, or else to TENON_PLUGIN_DIR if that is set, or else where CMake puts libraries.
function(tenon_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DIRECTORY" "SOURCES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "expected tenon_add_plugin(NAME SOURCES file... [DIRECTORY folder])")
  endif()
  # CMake would pass over such a file, and leave only the linker to complain.
  if(arg_SOURCES MATCHES "\\.(cc|cpp|cxx)(;|$)" AND NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "${name} has C++ sources: add CXX to the LANGUAGES of project()")
  endif()
  add_library(tenon_${name} MODULE ${arg_SOURCES})
  target_link_libraries(tenon_${name} PRIVATE Tenon::plugin_api)
  if(NOT arg_DIRECTORY)
    set(arg_DIRECTORY ${TENON_PLUGIN_DIR})
  endif()
  if(arg_DIRECTORY)
    set_target_properties(tenon_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${arg_DIRECTORY})
  endif()
  tenon_export_only(tenon_${name} tenon_plugin_entry)
endfunction()

# tenon_add_conformance_test(NAME [QUICK] [EXPECTED_FAILURES file] [TEST test] [ARGS option...])
# Adds a CTest test, by default NAME_conformance, that runs `tenon conform` on the plugin that
# tenon_add_plugin(NAME) builds. It leaves TEST.html and TEST.xml (JUnit) in the build folder.
function(tenon_add_conformance_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "QUICK" "EXPECTED_FAILURES;TEST" "ARGS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tenon_add_conformance_test() does not know ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT TARGET tenon_${name})
    message(FATAL_ERROR "tenon_add_conformance_test(${name}) needs tenon_add_plugin(${name}) first")
  endif()
  if(NOT arg_TEST)
    set(arg_TEST ${name}_conformance)
  endif()
  if(arg_QUICK)
    list(APPEND arg_ARGS --quick)
  endif()
  if(arg_EXPECTED_FAILURES)
    get_filename_component(file ${arg_EXPECTED_FAILURES} ABSOLUTE)
    list(APPEND arg_ARGS --expected-failures ${file})
  endif()
  add_test(NAME ${arg_TEST} COMMAND Tenon::command conform $<TARGET_FILE:tenon_${name}>
           --html ${arg_TEST}.html --junit ${arg_TEST}.xml ${arg_ARGS})
  if(TARGET tenon_conform_suite)  # As a subproject, Tenon builds these only on demand.
    add_custom_target(${arg_TEST}_tools ALL)
    add_dependencies(${arg_TEST}_tools tenon_cli tenon_conform_suite)
  endif()
endfunction()

# tenon_embed(TARGET file...)
# Lets the target's C or C++ sources include each text file as a string literal:
# #include "FILE.inc". It is how a plugin carries its prelude and its kernels' source.
function(tenon_embed target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_embedded)
  foreach(file IN LISTS ARGN)
    get_filename_component(file ${file} ABSOLUTE)
    get_filename_component(name ${file} NAME)
    file(READ ${file} text)
    # Two question marks would begin a trigraph in C.
    string(REGEX REPLACE "([\\\"?])" "\\\\\\1" text "${text}")
    string(REPLACE "\n" "\\n\"\n\"" text "${text}")
    file(CONFIGURE OUTPUT ${folder}/${name}.inc CONTENT "\"@text@\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
