add_library(tenon_testing STATIC main.cpp paths.cpp process.cpp)
target_include_directories(tenon_testing PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_testing PUBLIC GTest::gtest GTest::gmock Threads::Threads)
