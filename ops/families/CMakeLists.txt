# Each family's files are found by their names, so that no list names a family.
file(GLOB descriptions CONFIGURE_DEPENDS passes.cpp spans.cpp */kernels.cpp)
file(GLOB planners CONFIGURE_DEPENDS */portable*.cpp */units.cpp)
file(GLOB rules CONFIGURE_DEPENDS axes.cpp check.cpp */shapes.cpp)
file(GLOB others CONFIGURE_DEPENDS *.cpp */*.cpp)
list(REMOVE_ITEM others ${descriptions} ${planners} ${rules})
file(GLOB texts CONFIGURE_DEPENDS *.tn */*.tn)

# The host plugin links these too, so they use nothing but the plugins' headers.
add_library(tenon_descriptions STATIC ${descriptions})
target_include_directories(tenon_descriptions PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_descriptions PUBLIC Tenon::plugin_api)
tenon_embed(tenon_descriptions ${texts} ${PROJECT_SOURCE_DIR}/plugin_api/include/tenon/helpers/philox.h)

target_sources(tenon_portable PRIVATE ${planners} ${rules})
target_link_libraries(tenon_portable PUBLIC tenon_descriptions)
tenon_embed(tenon_portable ${texts})

target_sources(tenon_ops PRIVATE ${others})
target_link_libraries(tenon_ops PRIVATE tenon_descriptions)
