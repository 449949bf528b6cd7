cmake_minimum_required(VERSION 3.20)
project(Matmul LANGUAGES C)

find_package(Tenon 1 REQUIRED)

add_executable(matmul ../matmul.c)
target_link_libraries(matmul PRIVATE Tenon::ops)
