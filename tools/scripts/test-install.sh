#!/usr/bin/env bash
# test-install.sh wheel|git
# Installs the Python package with pip, from a wheel of this checkout or from the git URL of its
# last commit, in a new environment outside it. Then it uses the package, adds the example plugin's
# wheel, and uses that.
set -euo pipefail
source=$(realpath -- "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT
cd "$work"
unset PYTHONPATH LD_LIBRARY_PATH TENON_PLUGIN_PATH TENON_DEVICE
export TMPDIR=$work TENON_CACHE_DIR=$work/cache CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(nproc)}
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

python3 -m venv environment
PATH=$work/environment/bin:$PATH

# With the compilers, flags and relative paths of `make build`, ccache has all but the extension.
export CC=${CC:-cc} CXX=${CXX:-c++}
settings=(--config-settings build-dir=build-wheel
  --config-settings "cmake.define.TENON_WERROR=${STRICT:-0}")
case "$*" in
  wheel)
    rm -rf -- "$source/build-wheel"
    CCACHE_BASEDIR=$source pip wheel "${settings[@]}" --no-deps --wheel-dir wheels "$source"
    rm -rf -- "$source/build-wheel"
    du -h wheels/*.whl
    pip install wheels/*.whl
    ;;
  git) CCACHE_BASEDIR=$work pip install "${settings[@]}" "git+file://$source" ;;
  *) echo "usage: $0 wheel|git" >&2 && exit 2 ;;
esac

python "$source/bindings/python/check_installed.py" host:0

pip install scikit-build-core
pip install --no-build-isolation --no-index "$source/examples/plugin_wheel"
python "$source/bindings/python/check_installed.py" minimal:0
echo "pip install from $1 works"
