#!/usr/bin/env bash
# gpu-bundle.sh BUILD
# Makes BUILD/gpu-bundle from a finished build: a folder that can be copied to a GPU host with no
# network and none of our packages. Its run.sh runs the tests and the benchmarks there.
set -euo pipefail
shopt -s extglob
export LC_ALL=C
build=$(realpath -e -- "${1:?usage: $0 BUILD}")
source=$(realpath -- "$(dirname "$0")/../..")
bundle=$build/gpu-bundle
limit=60000000

fail() {
  echo "error: $*" >&2
  exit 1
}

[[ -f $build/CMakeCache.txt ]] || fail "$build is not a build tree"
command -v patchelf >/dev/null || fail "patchelf is not installed"

# The GoogleTest programs, but for those that need the real model's weights or a vendor's SDK, and
# those that only the CPU bears on.
mapfile -t tests < <(ctest --test-dir "$build" -N -R '_test$' -LE '^(cpu|model|sdk)$' |
  sed -n 's/^ *Test *#[0-9]*: //p')
((${#tests[@]} > 0)) || fail "$build has no tests"
for file in bin/tenon{,-gpt2,-bench-{cuda,growth,start}} lib/tenon/plugins/libtenon_cuda.so "${tests[@]/#/tests/}"; do
  [[ -f $build/$file ]] || fail "$build/$file has not been built"
done

rm -rf -- "$bundle"
mkdir -p -- "$bundle"/{bench,source,lib/bundled,lib/opencl}
tar -C "$build" -c --exclude={CMakeFiles,__pycache__,'*.cmake','*.a','*.map','tests/*_test',Makefile} \
  bin lib tests examples | tar -C "$bundle" -x
cp -- "${tests[@]/#/$build/tests/}" "$bundle/tests"
# Links may not survive the journey, so -ltenon finds a linker script that names the library.
for link in "$bundle"/lib/libtenon{,_ops}.so; do
  library=$(readlink -- "$link")
  rm -- "$link"
  echo "INPUT($library)" >"$link"
done
cp -- "$source"/tools/bench/{*.py,libtorch_*.cpp,stopwatch.hpp} "$bundle/bench"
# The Python package is built on the host, for its interpreter.
tar -C "$source" -c --exclude={__pycache__,tests} {plugin_api,core,ops}/include bindings \
  ops/codegen/kernels ops/families/pointwise |
  tar -C "$bundle/source" -x
cp -- "$source/tools/scripts/gpu-bundle-run.sh" "$bundle/run.sh"
printf '%s\n' "${tests[@]}" >"$bundle/tests/programs.txt"

# A GPU host often has NVIDIA's OpenCL driver and no loader for it.
loader=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libOpenCL.so.1" && !seen++ { print $NF }')
[[ -z $loader ]] || cp -L -- "$loader" "$bundle/lib/opencl/libOpenCL.so.1"

# The system's libraries that a file needs, but for the host's own: C, C++ and CUDA.
needed_by() {
  ldd "$1" 2>/dev/null | sed -n 's/.* => \(\/.*\) (0x[0-9a-f]*)$/\1/p' |
    while IFS= read -r library; do
      case $library in
        "$build"/* | */lib@(c|m|mvec|dl|rt|pthread|gcc_s|stdc++|cuda|nvrtc).so.*) ;;
        *) echo "$library" ;;
      esac
    done
}

while IFS= read -r -d '' file; do
  original=$build/${file#"$bundle"/}
  # Data is left as it is, and so are the libraries that tests have damaged on purpose.
  strip --strip-unneeded -- "$file" 2>/dev/null || continue
  mapfile -t libraries < <(needed_by "$original")
  ((${#libraries[@]} > 0)) || continue
  cp -Lu -- "${libraries[@]}" "$bundle/lib/bundled"
  patchelf --add-rpath "\$ORIGIN/$(realpath --relative-to="${file%/*}" "$bundle/lib/bundled")" "$file"
done < <(find "$bundle" -type f -not -path "$bundle/lib/bundled/*" -print0)
find "$bundle/lib/bundled" -type f -exec patchelf --set-rpath "\$ORIGIN" {} \;

# Nothing may still lead out of the bundle.
for file in "$bundle"/bin/* "$bundle"/lib/tenon/plugins/*.so "${tests[@]/#/$bundle/tests/}"; do
  outside=$(needed_by "$file")
  [[ -z $outside ]] || fail "$file still loads $outside"
  [[ $(patchelf --print-rpath "$file") != *"$build"* ]] || fail "$file looks in the build tree"
done

links=$(find "$bundle" -type l)
[[ -z $links ]] || fail "a copy of the bundle may lose these links: $links"

bytes=$(du -sb -- "$bundle" | cut -f1)
((bytes < limit)) || fail "$bundle has $bytes bytes, and the limit is $limit"
echo "Made $bundle ($((bytes / 1000000)) MB). Copy it to a GPU host, and run its run.sh."
