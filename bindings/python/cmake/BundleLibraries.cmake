# Runs as a wheel is installed. Puts the system's libraries that Tenon needs beside its own, but for
# the C and C++ runtimes. They have no search path, and inherit that of whatever loads them.
file(GLOB libraries ${built}/lib/libtenon*.so)
file(GLOB_RECURSE private ${built}/lib/tenon/*)
file(GET_RUNTIME_DEPENDENCIES
  LIBRARIES ${libraries} ${private} ${built}/bin/tenon
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\\+\\+|tenon|tenon_ops)\\.so"
  RESOLVED_DEPENDENCIES_VAR needed)

foreach(library IN LISTS needed)
  # A wheel has no links, so the file takes the name that it is loaded by.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib RENAME ${name} TYPE FILE)
endforeach()
