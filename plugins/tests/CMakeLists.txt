set(check ${CMAKE_CURRENT_SOURCE_DIR}/check_linkage.sh)

set(files $<TARGET_FILE:tenon_minimal>)
get_directory_property(folders DIRECTORY .. SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  if(TARGET tenon_${name})
    list(APPEND files $<TARGET_FILE:tenon_${name}>)
  endif()
endforeach()
add_test(NAME plugins_stand_alone COMMAND ${check} ${files})

# The operators' library does all that a plugin may not.
add_test(NAME plugins_stand_alone.can_fail COMMAND ${check} $<TARGET_FILE:tenon_ops>)
set_tests_properties(plugins_stand_alone.can_fail PROPERTIES PASS_REGULAR_EXPRESSION
  "links libtenon\\.so.*imports tenon_.*exports tenon_ops_register.*lacks tenon_plugin_entry")
