# Makes an installed tree need only the C and C++ runtimes, for a tarball or a wheel. The system's
# other libraries are copied to lib/tenon/bundled, where only Tenon's own files look.
function(tenon_bundle_libraries prefix)
  find_program(patchelf patchelf NO_CACHE REQUIRED)
  set(folder ${prefix}/lib/tenon/bundled)
  file(GLOB_RECURSE binaries ${prefix}/bin/* ${prefix}/lib/libtenon*.so.* ${prefix}/lib/tenon/*)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${binaries} RESOLVED_DEPENDENCIES_VAR needed
       PRE_EXCLUDE_REGEXES
         "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\\+\\+|tenon|tenon_ops)\\.so")

  foreach(library IN LISTS needed)
    # A wheel has no links, so the file takes the name that it is loaded by.
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} real)
    file(INSTALL ${real} DESTINATION ${folder} RENAME ${name} TYPE FILE MESSAGE_NEVER)
    list(APPEND binaries ${folder}/${name})
  endforeach()

  # The whole path is replaced, as it may name the builder's folder of such a library.
  foreach(binary IN LISTS binaries)
    cmake_path(GET binary PARENT_PATH origin)
    file(RELATIVE_PATH own ${origin} ${prefix}/lib)
    file(RELATIVE_PATH bundled ${origin} ${folder})
    execute_process(COMMAND ${patchelf} --set-rpath "$ORIGIN/${own}:$ORIGIN/${bundled}" ${binary}
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endfunction()
