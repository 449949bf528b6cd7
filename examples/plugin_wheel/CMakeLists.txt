cmake_minimum_required(VERSION 3.25)
project(TenonMinimalWheel LANGUAGES C)

# The tenon package has the headers and the CMake package.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import tenon; print(tenon.get_cmake_dir())"
                OUTPUT_VARIABLE Tenon_DIR OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(Tenon REQUIRED)

tenon_add_plugin(minimal SOURCES ../minimal_plugin/minimal.c)
install(TARGETS tenon_minimal DESTINATION tenon_minimal)
