# What a wheel has beside the ordinary installation, which pyproject.toml puts in tenon/native.
set(destination ${SKBUILD_PLATLIB_DIR}/tenon)
install(TARGETS tenon_python_core DESTINATION ${destination})
install(FILES ${modules} ${package}/_core.pyi ${package}/ops.pyi DESTINATION ${destination})
install(FILES ${kernel_library} DESTINATION ${destination}/kernels)
foreach(name IN LISTS torch_packages)
  install(DIRECTORY ${root}/bindings/torch/tenon_${name}/ DESTINATION ${destination}/${name} OPTIONAL
          PATTERN __pycache__ EXCLUDE)
endforeach()
install(FILES ${torch_autoload} DESTINATION ${SKBUILD_PLATLIB_DIR})
# A wheel has no links, so -ltenon finds a linker script that names the library.
foreach(library tenon tenon_ops)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/lib${library}.so)
  file(GENERATE OUTPUT ${script} CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:${library}>)\n")
  install(FILES ${script} DESTINATION lib)
endforeach()
