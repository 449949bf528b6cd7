# What the project around the bindings would have given them.
set(TENON_PREFIX "" CACHE PATH "The folder that has Tenon's bin and lib")
if(NOT EXISTS ${TENON_PREFIX}/lib/libtenon_ops.so.1)
  message(FATAL_ERROR "Set TENON_PREFIX to a folder that has lib/libtenon_ops.so.1")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(Tenon::ops SHARED IMPORTED)
set_target_properties(Tenon::ops PROPERTIES
  IMPORTED_LOCATION ${TENON_PREFIX}/lib/libtenon_ops.so.1
  INTERFACE_LINK_LIBRARIES ${TENON_PREFIX}/lib/libtenon.so.1
  INTERFACE_INCLUDE_DIRECTORIES "${includes}")
