# Language, warnings and output folders for every target.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# The build tree has the layout of an install, and can be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(TENON_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/tenon/plugins)
set(TENON_TEST_DIR ${PROJECT_BINARY_DIR}/tests)

find_program(TENON_CCACHE ccache)
if(TENON_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER ${TENON_CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${TENON_CCACHE})
endif()

# Fields that an initializer leaves out are zero, and the ABI relies on that.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
# Binaries name sources by their place in the project, so any checkout builds the same ones.
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(TENON_WERROR)
  add_compile_options(-Werror)
endif()
# Debian's Abseil targets name some 30 libraries, of which a few are used.
add_link_options(LINKER:--as-needed)

if(TENON_SANITIZE)
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENON_SANITIZE})
endif()

find_package(Threads REQUIRED)
if(TENON_BUILD_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/scripts/sdk-folder.sh OUTPUT_VARIABLE TENON_SDK_DIR
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
