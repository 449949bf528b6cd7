# Finds Python and nanobind, or says in `missing` what is not there.
set(missing "")

# The environment that scripts/install-deps.sh makes. It is looked for each time, as it may have come
# since the last.
if(NOT DEFINED Python_EXECUTABLE AND EXISTS ${root}/.venv/bin/python)
  set(Python_EXECUTABLE ${root}/.venv/bin/python)
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  set(missing "Python 3.11 or later, with its headers")
  return()
endif()

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(nanobind_ROOT)
  find_package(nanobind 3 CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  set(missing "nanobind 3, which `make sdks` installs")
endif()
