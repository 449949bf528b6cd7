#!/bin/sh
# Prints the folder that `make sdks` installs into, and that tests and benchmarks look in.
realpath -ms -- "${TENON_SDKS:-${XDG_CACHE_HOME:-$HOME/.cache}/tenon-sdks}"
