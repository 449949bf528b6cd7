#!/usr/bin/env bash
# Installs what is missing on Debian 12, and nothing else.
#   install-deps.sh build   to build and run. It installs no vendor's driver
#   install-deps.sh sdks    the vendors' compilers and runtimes that the tests drive without a GPU,
#                           and in .venv/ what builds and tests the Python bindings
#   install-deps.sh package what makes the .deb, and what tests the ways to link
#   install-deps.sh lint    the linters, of which the Python ones go to .venv/
#   install-deps.sh abi     the tools that compare a build with the ABI of each release
#   install-deps.sh fuzz    the compiler and runtime that the loader's fuzzers need
#   install-deps.sh bench   llama.cpp, which is the peer of one benchmark
set -euo pipefail
cd "$(dirname "$0")/.."

build_packages=(
  g++ make cmake ninja-build ccache patchelf curl ca-certificates python3
  libboost-dev nlohmann-json3-dev libabsl-dev libcli11-dev libpcre2-dev libxxhash-dev
  libhwy-dev libopenblas-serial-dev libgtest-dev libgmock-dev libbenchmark-dev
  libamdhip64-dev libze-dev spirv-headers opencl-c-headers ocl-icd-libopencl1 pocl-opencl-icd
)
package_packages=(dpkg-dev file git pkgconf)
lint_packages=(git clang-format-19 clang-tidy-19 shellcheck)
abi_packages=(abigail-tools)
fuzz_packages=(clang libclang-rt-14-dev)

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

install_packages() {
  if ! is_debian_12; then
    echo "This is not Debian 12, so no package is installed. Tenon needs your system's form of: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing, and there is no sudo. As root, run:" >&2
      echo "  apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  # A new system is often busy with its own upgrades.
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
    install -y -qq --no-install-recommends "${missing[@]}"
}

# install_python NAME: puts the packages of tools/scripts/NAME-requirements.txt in .venv.
install_python() {
  local wanted=tools/scripts/$1-requirements.txt installed=.venv/$1-requirements.txt
  install_packages python3-venv python3-dev
  cmp -s "$wanted" "$installed" && return
  echo "Installing into .venv: $(xargs <"$wanted")"
  python3 -m venv .venv
  .venv/bin/pip install --quiet -r "$wanted"
  cp "$wanted" "$installed"
}

# PyPI's PyTorch needs gigabytes of CUDA packages, and conda-forge has a build for the CPU.
install_pytorch() {
  local folder wanted=tools/scripts/torch-requirements.txt
  folder=$(tools/scripts/sdk-folder.sh)/torch
  tools/scripts/conda-env.sh torch python=3.11 'pytorch=2.13.0=cpu_mkl*' 'torchvision=0.28.0=cpu*' \
    numpy pip
  [[ -x $folder/bin/python ]] && ! cmp -s $wanted "$folder/requirements.txt" || return 0
  echo "Installing into $folder: $(xargs <$wanted)"
  "$folder/bin/python" -m pip install --quiet --no-compile --root-user-action ignore -r $wanted
  cp $wanted "$folder/requirements.txt"
}

# It has a folder of its own. Other libraries import it if they find it, which fails without Tenon.
install_transformer_engine() {
  local sdks wanted=tools/scripts/transformer-engine-requirements.txt
  sdks=$(tools/scripts/sdk-folder.sh)
  local python=$sdks/torch/bin/python folder=$sdks/transformer-engine
  [[ -x $python ]] && ! cmp -s $wanted "$folder/requirements.txt" || return 0
  echo "Installing into $folder: $(xargs <$wanted)"
  rm -rf "$folder"
  "$python" -m pip install --quiet --root-user-action ignore --target "$folder" -r $wanted
  cp $wanted "$folder/requirements.txt"
}

install_sdks() {
  install_python python
  tools/scripts/conda-env.sh rocm hip-runtime-amd=6.3.3
  install_packages intel-opencl-icd # For ocloc, and the Level Zero driver.
  install_packages ocl-icd-opencl-dev pkgconf # For the manual's snippets.
  install_packages "${abi_packages[@]}"
  install_packages flite # It speaks the sentence that Whisper is tested on.
  tools/scripts/conda-env.sh level_zero level-zero=1.21.2 pocl-cpu=7.1
  install_pytorch
  install_transformer_engine
}

case "$*" in
  sdks) install_sdks ;;
  build) install_packages "${build_packages[@]}" ;;
  package) install_packages "${package_packages[@]}" ;;
  abi) install_packages "${abi_packages[@]}" ;;
  fuzz) install_packages "${fuzz_packages[@]}" ;;
  bench) tools/scripts/conda-env.sh llama 'llama.cpp=9222=cpu_mkl*' ;;
  lint)
    install_packages "${lint_packages[@]}"
    install_python python
    install_python lint
    ;;
  *)
    echo "usage: $0 build|sdks|package|lint|abi|fuzz|bench" >&2
    exit 2
    ;;
esac
