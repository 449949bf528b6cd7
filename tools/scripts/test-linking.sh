#!/usr/bin/env bash
# test-linking.sh BUILD tree|deb|tarball|fetch
# Builds and runs the C program of examples/linking outside the checkout, against:
#   tree     BUILD, installed and then moved
#   deb      the .deb in BUILD/packages, unpacked into a folder and not installed
#   tarball  the tarball in BUILD/packages
#   fetch    the last commit, as a subproject that FetchContent clones
set -euo pipefail
shopt -s extglob failglob
usage="usage: $0 BUILD tree|deb|tarball|fetch"
build=$(realpath -m -- "${1:?$usage}")
from=${2:?$usage}
source=$(realpath -- "$(dirname "$0")/../..")
work=$(realpath -- "$(mktemp -d)")
trap 'rm -rf -- "$work"' EXIT
cd "$work"
cp -r -- "$source/examples/linking" "$source/examples/minimal_plugin/minimal.c" .
unset LD_LIBRARY_PATH TENON_PLUGIN_PATH TENON_DEVICE CMAKE_PREFIX_PATH PKG_CONFIG_PATH
export TENON_CACHE_DIR=$work/cache XDG_DATA_HOME=$work/data
export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(nproc)}

fail() {
  echo "error: $from: $*" >&2
  exit 1
}

quietly() { "$@" >"$work/log" 2>&1 || { cat -- "$work/log" >&2 && fail "$* failed"; }; }

# check_program FILE FOLDER: it must be right, and owe that to the Tenon in FOLDER.
check_program() {
  local output
  output=$(LD_DEBUG=files LD_DEBUG_OUTPUT=$work/loaded "$1") || fail "$1 failed"
  [[ $output == "19 22 43 50" ]] || fail "$1 printed $output"
  grep -qF "file=$2/lib/tenon/plugins/libtenon_host.so" loaded.* || fail "$1 used another Tenon"
  rm loaded.*
}

check_files() {
  local file name
  for file in LICENSE README.md docs/install.md licenses/{abseil,highway,openblas}.txt; do
    cmp -- "$source/$file" "$1/share/doc/tenon/$file"
  done
  # Every plugin has a folder in plugins/, and no test's fixture has.
  while IFS= read -r file; do
    case $file in
      bin/tenon | lib/libtenon?(_ops).so?(.1) | lib/tenon/tenon-@(probe|conform)) ;;
      lib/cmake/Tenon/* | lib/pkgconfig/* | include/tenon/* | share/?(doc/)tenon/*) ;;
      lib/tenon/bundled/libabsl_*) [[ $from == tarball ]] || fail "it bundles $file" ;;
      lib/tenon/plugins/libtenon_*.so)
        name=$(basename "${file##*libtenon_}" .so)
        [[ -d $source/plugins/$name || -d $source/plugins/patches/$name ]] || fail "$file is a fixture"
        ;;
      *) fail "$file is not meant to be installed, or has no licence in licenses/" ;;
    esac
  done < <(find "$1" -not -type d -printf '%P\n')
  ! grep -rlF -e "$source" -e "$build" "$1"/{bin,lib} || fail "those files name the checkout"
}

check_pkg_config() {
  local -x PKG_CONFIG_LIBDIR=$1/lib/pkgconfig
  local flags
  # Without -r, as pkg-config escapes a space for the shell.
  # shellcheck disable=SC2162
  read -a flags < <(pkg-config --cflags --libs 'tenon-ops >= 1')
  cc linking/matmul.c -o matmul "${flags[@]}" -Wl,-rpath,"$1/lib"
  check_program ./matmul "$1"

  [[ $(pkg-config --libs-only-l tenon) == -ltenon*( ) ]] || fail "tenon.pc links more than the core"
  # shellcheck disable=SC2162
  read -a flags < <(pkg-config --cflags --libs tenon-plugin)
  cc -shared -fPIC minimal.c "${flags[@]}" -o libtenon_minimal.so
  quietly "$1/bin/tenon" conform ./libtenon_minimal.so --filter MEM
  cp libtenon_minimal.so "$(pkg-config --variable=plugindir tenon-plugin | xargs)"
  quietly "$1/bin/tenon" demo --device minimal:0
}

check_prefix() {
  check_files "$1"
  quietly cmake -S linking/installed -B installed -DCMAKE_PREFIX_PATH="${2:-$1}"
  quietly cmake --build installed
  check_program installed/matmul "$1"
  check_pkg_config "$1"
}

# The paths of the libraries that the binaries of a tree load from outside it.
outside_libraries() {
  find "$1"/{bin,lib/libtenon*.so.*,lib/tenon} -type f -exec ldd {} + |
    sed -nE 's/.* => (.*) \(0x[0-9a-f]+\)$/\1/p; s/\s*(.*) => not found/\1/p' |
    grep -vF "$1/" | sort -u
}

from_tree() {
  quietly cmake --install "$build" --prefix "$work/first"
  mv first "moved tree"
  check_prefix "$work/moved tree"
}

from_deb() {
  local deb=("$build"/packages/tenon_*.deb) depends library package
  dpkg-deb --raw-extract "${deb[0]}" root
  grep -rq ldconfig root/DEBIAN || fail "it does not run ldconfig"
  depends=$(dpkg-deb --field "${deb[0]}" Depends)
  for library in $(outside_libraries "$work/root/usr"); do
    package=$(dpkg-query --search "*/${library#*/lib/}" | sed -n '1s/:.*//p')
    [[ ", $depends," == *", $package"[\ ,]* ]] || fail "Depends lacks $package, for $library"
  done
  # CMake may come to the package through this link, as on Debian itself.
  ln -s usr/lib root/lib
  check_prefix "$work/root/usr" "$work/root"
}

from_tarball() {
  tar -xf "$build"/packages/tenon-*.tar.gz
  local prefix=("$work"/tenon-*) library
  for library in $(outside_libraries "${prefix[0]}"); do
    [[ $library == */lib@(c|m|mvec|dl|rt|pthread|gcc_s|stdc++).so.* ]] || fail "it needs $library"
  done
  check_prefix "${prefix[0]}"
}

# Run from the clone's build folder, ccache sees the commands of `make build` again.
from_fetch() {
  local checkout=$work/tenon launcher=
  ! command -v ccache >/dev/null || launcher="env;-C;$checkout/build;CCACHE_BASEDIR=$work;ccache"
  quietly cmake -S linking/fetched -B fetched -DCMAKE_BUILD_TYPE=Release \
    -DTENON_URL="file://$source" -DTENON_COMMIT="$(git -C "$source" rev-parse HEAD)" \
    -DCMAKE_PROJECT_Matmul_INCLUDE="$source/tools/scripts/linking/CheckSubproject.cmake" \
    -DCHECKOUT="$checkout" -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" -DTENON_WERROR="${STRICT:-0}"
  quietly cmake --build fetched --target matmul tenon_minimal
  check_program fetched/matmul "$checkout/build"

  [[ $(ctest --test-dir fetched -N) == *"Total Tests: 0" ]] || fail "Tenon added tests"
  quietly cmake --install fetched --prefix "$work/prefix"
  for file in prefix fetched/{compile_commands.json,CPackConfig.cmake}; do
    [[ ! -e $file ]] || fail "Tenon made $file"
  done
}

case $from in
  tree | deb | tarball | fetch) "from_$from" ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac
echo "A C program builds and runs from: $from"
