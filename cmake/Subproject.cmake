# What changes when another project adds this one, by FetchContent or add_subdirectory().

# Whoever builds the core is going to need its plugins.
foreach(target IN LISTS tenon_private_targets)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL MODULE_LIBRARY)
    add_dependencies(tenon ${target})
  endif()
endforeach()

# Each file finds the others by their place and name. The parent's folders and suffixes for a
# configuration would change those, and so would a generator that adds a folder for each.
foreach(target IN LISTS tenon_public_targets tenon_private_targets)
  tenon_destination(${target} destination)
  foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES CMAKE_BUILD_TYPE)
    set(root ${PROJECT_BINARY_DIR})
    if(CMAKE_CONFIGURATION_TYPES)
      string(APPEND root /${config})
    endif()
    string(TOUPPER "${config}" config)
    set_target_properties(${target} PROPERTIES ${config}_POSTFIX ""
                          RUNTIME_OUTPUT_DIRECTORY_${config} ${root}/${destination}
                          LIBRARY_OUTPUT_DIRECTORY_${config} ${root}/${destination})
  endforeach()
endforeach()
