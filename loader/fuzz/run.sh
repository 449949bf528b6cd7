#!/usr/bin/env bash
# Builds the libFuzzer targets for the manifest and cache readers, and runs each from a fixed seed.
#
#   loader/fuzz/run.sh [BUILD_FOLDER]
#
# FUZZ_RUNS and FUZZ_SEED give a longer or another run, and FUZZ_CXX another clang++. An input that
# fails is left in BUILD_FOLDER: give it to the target there to see the failure again.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
out=${1:-$root/build/fuzz}
compiler=${FUZZ_CXX:-$(command -v clang++ || command -v clang++-14 || true)}
if [[ -z $compiler ]]; then
  echo "$0: needs clang++ and its runtime libraries (Debian: clang libclang-rt-14-dev)" >&2
  exit 1
fi
launcher=$(command -v ccache || echo env)

# fuzz TARGET SOURCE...
fuzz() {
  local target=$1 source objects=()
  for source in "fuzz/${target}_fuzz" files "${@:2}"; do
    objects+=("$out/$target/${source##*/}.o")
    "$launcher" "$compiler" -std=c++20 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
      -fno-sanitize-recover=all -I"$root" -I"$root/plugin_api/include" \
      -c "$root/loader/$source.cpp" -o "${objects[-1]}"
  done
  "$compiler" -fsanitize=fuzzer,address,undefined "${objects[@]}" -labsl_strings -o "$out/$target/fuzz"
  if ! "$out/$target/fuzz" -seed="${FUZZ_SEED:-1}" -runs="${FUZZ_RUNS:-30000}" -max_len=1024 \
    -artifact_prefix="$out/$target/" "$out/$target/corpus" >"$out/$target/log" 2>&1; then
    tail -n 60 "$out/$target/log" >&2
    return 1
  fi
  echo "$target: $(tail -n 1 "$out/$target/log")"
}

rm -rf "$out/manifest/corpus" "$out/cache/corpus"
mkdir -p "$out/manifest/corpus" "$out/cache/corpus"

seeds=$out/manifest/corpus
printf '{"name": "acme", "library": "./libacme.so"}' >"$seeds/plain"
printf '\xef\xbb\xbf// a\r\n{/* b */ "library": "\\u00e9", "c": [{"name": -1.5e3}, null, true]}' >"$seeds/saved"
printf '{"library": "x", "a": %s%s}' "$(printf '[%.0s' {1..63})" "$(printf ']%.0s' {1..63})" >"$seeds/deep"
printf '\xff\xfe{\0}\0' >"$seeds/wide"
fuzz manifest manifest

seeds=$out/cache/corpus
printf 'checksumTENON001\x03\0\0\0\0\0\0\0keyvalue' >"$seeds/entry"
printf '%s\0' acme 2 absent . 2 '' '1 2 3.4 5' >"$seeds/verdict"
printf '%s\0' 2 1 0 2 acme reason advice output 1 file 1 VARIABLE >"$seeds/answer"
fuzz cache cache_file interrupt spawn trial verdicts
