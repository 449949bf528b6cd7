# test-linking.sh has CMake read this after project() in examples/linking/fetched. It gives that
# project settings of its own, and checks what Tenon made of them.

# The first declaration counts. This one has the layout of `make build`, for ccache's sake.
include(FetchContent)
FetchContent_Declare(Tenon GIT_REPOSITORY ${TENON_URL} GIT_TAG ${TENON_COMMIT}
                     SOURCE_DIR ${CHECKOUT} BINARY_DIR ${CHECKOUT}/build
                     PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory ${CHECKOUT}/build)

enable_testing()
set(CMAKE_DISABLE_FIND_PACKAGE_GTest ON)
set(CMAKE_DISABLE_FIND_PACKAGE_benchmark ON)
set(BUILD_SHARED_LIBS ON)
set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_RELEASE_POSTFIX -parent)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY_RELEASE ${CMAKE_BINARY_DIR}/libraries)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE ${CMAKE_BINARY_DIR})

function(describe_settings result)
  set(${result} "")
  foreach(name BUILD_SHARED_LIBS BUILD_TESTING CMAKE_BUILD_TYPE CMAKE_C_COMPILER_LAUNCHER
               CMAKE_C_FLAGS CMAKE_C_STANDARD CMAKE_C_VISIBILITY_PRESET CMAKE_CXX_STANDARD
               CMAKE_EXPORT_COMPILE_COMMANDS CMAKE_INSTALL_PREFIX CMAKE_LIBRARY_OUTPUT_DIRECTORY
               CMAKE_MODULE_PATH CMAKE_POSITION_INDEPENDENT_CODE CMAKE_UNITY_BUILD TENON_PLUGIN_DIR)
    string(APPEND ${result} "${name}=${${name}}\n")
  endforeach()
  foreach(name COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
    get_directory_property(value ${name})
    string(APPEND ${result} "${name}=${value}\n")
  endforeach()
  return(PROPAGATE ${result})
endfunction()

function(check_subproject)
  describe_settings(settings_after)
  if(NOT settings_after STREQUAL settings_before)
    message(SEND_ERROR "Tenon changed the settings\n${settings_before}to\n${settings_after}")
  endif()
  foreach(target Tenon::plugin_api Tenon::core Tenon::ops Tenon::command)
    if(NOT TARGET ${target})
      message(SEND_ERROR "${target} is missing")
    endif()
  endforeach()
  foreach(target tenon_testing tenon_python tenon_gpt2)
    if(TARGET ${target})
      message(SEND_ERROR "Tenon added ${target}")
    endif()
  endforeach()
  tenon_add_plugin(minimal SOURCES ${CHECKOUT}/examples/minimal_plugin/minimal.c)
endfunction()

describe_settings(settings_before)
cmake_language(DEFER CALL check_subproject)
