# Sets `tenon_version` from tenon/base.h, the one place that states it. pyproject.toml reads it too.
block(PROPAGATE tenon_version)
  set(header ${CMAKE_CURRENT_SOURCE_DIR}/plugin_api/include/tenon/base.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} numbers REGEX "^#define TENON_VERSION_(MAJOR|MINOR|PATCH) [0-9]+$")
  list(TRANSFORM numbers REPLACE ".* " "")
  list(JOIN numbers . tenon_version)
endblock()
