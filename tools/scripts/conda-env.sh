#!/usr/bin/env bash
# conda-env.sh NAME PACKAGE...
# Installs conda-forge packages, with micromamba, into the folder NAME under the one that
# sdk-folder.sh prints. Tests find vendors' libraries there that Debian lacks. A folder that already
# holds these packages is left as it is.
set -euo pipefail
usage="usage: $0 NAME PACKAGE..."
name=${1:?$usage}
: "${2:?$usage}"
shift
[[ $name =~ ^[a-z][a-z0-9_-]*$ ]] || { echo "$usage" >&2 && exit 2; }

root=$("$(dirname "$0")/sdk-folder.sh")
folder=$root/$name
stamp=$folder/tenon-packages.txt

mkdir -p -- "$root"
exec 9>"$root/$name.lock"
flock 9
[[ ! -f $stamp || $(<"$stamp") != "$*" ]] || exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is not installed, so the tests that need $* will be skipped"
  exit 0
fi
echo "Installing into $folder: $*"
rm -rf -- "$folder"
micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
echo "$*" >"$stamp"
