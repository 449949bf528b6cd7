cmake_minimum_required(VERSION 3.25)
project(Matmul LANGUAGES C)

include(FetchContent)
FetchContent_Declare(Tenon GIT_REPOSITORY ${TENON_URL} GIT_TAG ${TENON_COMMIT})
FetchContent_MakeAvailable(Tenon)

add_executable(matmul ../matmul.c)
target_link_libraries(matmul PRIVATE Tenon::ops)
