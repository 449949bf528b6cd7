#!/usr/bin/env bash
# check_linkage.sh PLUGIN...
# Fails unless each plugin exports its entry point alone, and takes nothing from Tenon's libraries.
set -euo pipefail
export LC_ALL=C
: "${1:?usage: $0 PLUGIN...}"

faults_of() {
  readelf --dynamic -- "$1" | sed -n 's/.*(NEEDED).*\[\(libtenon.*\)\]/links \1/p'
  nm --dynamic --undefined-only --just-symbols -- "$1" | sed -n 's/^tenon_/imports &/p'
  nm --dynamic --defined-only --just-symbols -- "$1" | awk '
    $0 == "tenon_plugin_entry" { found = 1; next }
    { print "exports " $0 }
    END { if (!found) print "lacks tenon_plugin_entry" }'
}

status=0
for plugin; do
  faults=$(faults_of "$plugin")
  printf '%s:\n%s\n' "$plugin" "${faults:-fine}"
  [[ -z $faults ]] || status=1
done
exit $status
