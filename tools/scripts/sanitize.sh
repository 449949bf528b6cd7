#!/usr/bin/env bash
# sanitize.sh PRESET BUILD [CMAKE_OPTION...]
# Builds only the tests labelled "core", with what they need, and runs them.
set -euo pipefail
usage="usage: $0 PRESET BUILD [CMAKE_OPTION...]"
preset=${1:?$usage}
build=$(realpath -m -- "${2:?$usage}")
shift 2
cd "$(dirname "$0")/../.."

cmake --preset "$preset" -B "$build" "$@"
# tenon_add_test() gives a test and its target one name. Further shards have a dot in theirs.
mapfile -t tests < <(ctest --test-dir "$build" -N -L '^core$' -E '\.' |
  sed -n 's/^ *Test *#[0-9]*: //p')
if ((${#tests[@]} == 0)); then
  echo "error: no test is labelled core" >&2
  exit 1
fi
cmake --build "$build" -j "${JOBS:-$(nproc)}" --target "${tests[@]}"
tools/scripts/run-tests.sh "$build" -L '^core$'
