#!/usr/bin/env bash
# lint.sh BUILD [format|generated|includes|python|shell|tidy]...
# Runs the named checks, or all of them, and goes on after one fails. BUILD must be configured.
set -uo pipefail
build=$(realpath -m -- "${1:?usage: $0 BUILD [format|generated|includes|python|shell|tidy]...}")
shift
cd "$(dirname "$0")/../.." || exit
git rev-parse --git-dir >/dev/null || exit

# The files that match and that git does not ignore, each ended by a zero byte. Copies of
# released files, Tenon's or another project's, are left out.
files() {
  git ls-files -z --cached --others --exclude-standard -- "$@" ':!*/vendor/*' |
    while IFS= read -r -d '' file; do [[ ! -f $file ]] || printf '%s\0' "$file"; done
}

check_format() {
  files '*.c' '*.h' '*.cpp' '*.hpp' | xargs -0 clang-format-19 --dry-run --Werror
}

check_generated() {
  python3 -B tools/generate/tests/test_generate.py --quiet && python3 -B tools/generate/main.py --check
}

check_includes() {
  python3 tools/scripts/tests/test_check_includes.py --quiet && python3 tools/scripts/check_includes.py
}

check_python() {
  local status=0 folder
  .venv/bin/ruff check --cache-dir .cache/ruff || status=1
  .venv/bin/ruff format --check --cache-dir .cache/ruff || status=1
  # The package is whole only in the build tree, where it has its extension's stubs and tenon.torch.
  cmake --build "$build" -j "${JOBS:-$(nproc)}" --target tenon_python >/dev/null || return
  local mypy=(env MYPYPATH="$build/python" .venv/bin/mypy --cache-dir .cache/mypy)
  "${mypy[@]}" --package tenon || status=1
  # The source alone. Folder by folder, as scripts import their neighbours by bare names.
  while IFS= read -r -d '' folder; do
    "${mypy[@]}" "$folder"/*.py || status=1
  done < <(files '*.py' ':!bindings/python/package' ':!bindings/torch/tenon_*' ':!*/tests/*' |
    xargs -0 dirname -z | sort -zu)
  return $status
}

check_shell() {
  files '*.sh' .ci/run | xargs -0 shellcheck && python3 tools/scripts/tests/test_run_tests.py --quiet
}

# misc-unused-using-decls sees only a unit's main file, which in a unity build is none of ours.
check_usings() {
  local status=0 file line text name
  while IFS= read -r -d '' file; do
    while IFS=: read -r line text; do
      name=${text##*::} name=${name%;}
      if (($(grep -cw -- "$name" "$file") < 2)); then
        echo "$file:$line: error: the using-declaration of $name is unused"
        status=1
      fi
    done < <(grep -nE '^using [[:alnum:]_:]*::[[:alnum:]_]+;$' -- "$file")
  done < <(files '*.cpp')
  return $status
}

# Every file that the build compiles. Compiler warnings are the build's to report. A unity build's
# file lies in the build folder and includes the sources, which the header filter lets through.
check_tidy() {
  local status=0
  check_usings || status=1
  run-clang-tidy-19 -quiet -j "${JOBS:-$(nproc)}" -p "$build" \
    -config-file .clang-tidy -checks=-bugprone-suspicious-include \
    -extra-arg=-Wno-error -extra-arg=-Wno-unknown-warning-option 2>&1 |
    sed -E '/^([0-9]+ warnings? generated\.)?$/d' || status=1
  return $status
}

(($# > 0)) || set -- format generated includes python shell tidy
failed=()
for check; do
  echo "== $check"
  case $check in
    format) check_format ;;
    generated) check_generated ;;
    includes) check_includes ;;
    python) check_python ;;
    shell) check_shell ;;
    tidy) check_tidy ;;
    *) echo "expected format, generated, includes, python, shell or tidy" >&2 && false ;;
  esac || failed+=("$check")
done
if ((${#failed[@]} > 0)); then
  echo "lint failed: ${failed[*]}" >&2
  exit 1
fi
