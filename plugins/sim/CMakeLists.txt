# The header of the control table, for programs that drive the simulator.
add_library(tenon_sim_api INTERFACE)
add_library(Tenon::sim_api ALIAS tenon_sim_api)
target_include_directories(tenon_sim_api INTERFACE include)

tenon_add_plugin(sim SOURCES compiler.cpp control.cpp interop.cpp kernels.cpp machine.cpp
                 memory.cpp options.cpp plugin.cpp scheduler.cpp stream.cpp)
target_link_libraries(tenon_sim PRIVATE Tenon::sim_api Threads::Threads)
target_include_directories(tenon_sim PRIVATE ${PROJECT_SOURCE_DIR})
