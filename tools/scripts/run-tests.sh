#!/usr/bin/env bash
# run-tests.sh BUILD [CTEST_OPTION...]
# Runs CTest, and then lists the skipped tests by reason, which CTest counts as passed. With
# STRICT=1 the run fails unless each reason contains "GPU".
set -euo pipefail
build=${1:?usage: $0 BUILD [CTEST_OPTION...]}
shift

logs=$build/Testing/Temporary
rm -f -- "$logs/LastTest.log" "$logs/LastTestsDisabled.log"
status=0
ctest --test-dir "$build" --output-on-failure --no-tests=error -j "${JOBS:-$(nproc)}" "$@" ||
  status=$?
[[ -f $logs/LastTest.log ]] || exit $((status ? status : 1))
touch -- "$logs/LastTestsDisabled.log"

awk -v strict="${STRICT:-0}" '
  function skipped(name, why) {
    if (!(why in count)) first[why] = name
    count[why]++
  }
  FILENAME ~ /Disabled.log$/ { skipped($0, "CTest did not run it"); next }
  /^\[ RUN      \]/ { reason = ""; in_reason = 0; next }
  /: Skipped$/ { in_reason = 1; next }
  /^\[  SKIPPED \] .* \([0-9]+ ms\)$/ {
    skipped($4, reason == "" ? "no reason given" : reason)
    reason = ""
    in_reason = 0
    next
  }
  /^\[ DISABLED \]/ { skipped($4, "disabled"); next }
  in_reason && NF { reason = reason (reason == "" ? "" : " ") $0 }
  END {
    for (why in count) {
      more = count[why] > 1 ? " and " (count[why] - 1) " more" : ""
      print "SKIPPED " first[why] more ": " why
      if (strict == 1 && why !~ /GPU/) refused = 1
    }
    if (refused) print "error: only a missing GPU may skip a test"
    exit refused
  }
' "$logs/LastTest.log" "$logs/LastTestsDisabled.log" || status=1
command -v micromamba >/dev/null ||
  echo "Without micromamba on the PATH, \`make sdks\` cannot install ROCm, Level Zero or PyTorch."
exit $status
