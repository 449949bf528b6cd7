add_subdirectory(minimal_plugin)
add_subdirectory(gpt2)
add_subdirectory(hello)
add_subdirectory(user_kernel)
