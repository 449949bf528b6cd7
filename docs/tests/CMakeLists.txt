# The manual's snippets, links and references. docs/contributing.md describes the checks.
if(NOT TENON_PYTHON OR NOT TENON_INSTALL)
  tenon_add_skipped_test(manual "it needs TENON_INSTALL, and the .venv that `make sdks` installs")
  return()
endif()

# Each page gets an installation of its own, which is kept only if the page fails.
set(all TESTS . -o tmp_path_retention_policy=failed -k)
set(common NEEDS tenon_installed tenon_minimal
    ENVIRONMENT TENON_TEST_TORCH_PYTHON=${TENON_SDK_DIR}/torch/bin/python)
tenon_add_pytest(manual ${all} "not (followed and (writing-a-plugin.md or gpt2.md))" COST 60
                 ${common} NEEDS tenon-hello fault_wait_does_nothing)
tenon_add_pytest(manual_guide ${all} "followed and writing-a-plugin.md" COST 40 ${common})
tenon_add_pytest(manual_gpt2 ${all} "followed and gpt2.md" LABELS model ${common} NEEDS tenon-gpt2)
