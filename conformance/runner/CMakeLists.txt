find_package(nlohmann_json 3.9 REQUIRED)

# The runner and its reports, as one unit. They only wait for the suite, so they are not optimized.
set(reports details.cpp html.cpp json.cpp junit.cpp quoting.cpp report.cpp text.cpp)
list(TRANSFORM reports PREPEND ../reports/)
add_library(tenon_conform_runner STATIC
  batch.cpp patterns.cpp process.cpp progress.cpp report_file.cpp runner.cpp ${reports})
target_compile_options(tenon_conform_runner PRIVATE -O0)
target_link_libraries(tenon_conform_runner PUBLIC tenon_loader_base PRIVATE nlohmann_json::nlohmann_json)
tenon_embed(tenon_conform_runner ../reports/page.css)
