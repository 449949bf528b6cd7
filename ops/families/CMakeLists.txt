# Each family's files are found by their names, so that no list names a family.
file(GLOB planners CONFIGURE_DEPENDS */portable.cpp */kernels.cpp)
file(GLOB texts CONFIGURE_DEPENDS */*.tn)
target_sources(tenon_portable PRIVATE ${planners})
tenon_embed(tenon_portable ${texts} ${PROJECT_SOURCE_DIR}/plugin_api/include/tenon/helpers/philox.h)

file(GLOB others CONFIGURE_DEPENDS *.cpp */*.cpp)
list(REMOVE_ITEM others ${planners})
target_sources(tenon_ops PRIVATE ${others})
