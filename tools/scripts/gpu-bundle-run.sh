#!/usr/bin/env bash
# The GPU bundle's run.sh. It needs an NVIDIA driver, NVRTC and cuBLASLt. `sanitize` also needs
# compute-sanitizer, and the stages after `tests` a python3 with PyTorch and transformers.
set -uo pipefail
bundle=$(realpath -- "$(dirname "$0")")

usage() {
  cat <<'END'
usage: run.sh [--logs FOLDER] [--jobs N] [--timeout SECONDS] [--rows ROW,...]
              [--settings SETTING,...] [STAGE]...

  tests     every test program, in shards side by side
  conform   the conformance suite in full, on cuda and on OpenCL
  sanitize  compute-sanitizer: memcheck, and racecheck on reductions, norms, products, attention and GPT-2
  gpt2      GPT-2 with seeded random weights against transformers, with no host fallback
  hip       the hip plugin, built for NVIDIA: the conformance suite and GPT-2
  python    the Python bindings' tests, with PyTorch and CuPy. It is run as `torch` is
  torch     tenon.torch: its tests, and all of OpInfo. Run it from Tenon's source folder. It needs
            CMake, a C++ compiler, nanobind, pytest and expecttest
  bench     each row beside its peer. It needs CMake, a C++ compiler and nanobind

With no stage, all but python and torch run. Logs go to ./tenon-gpu-logs by default, one for each
stage. The timeout is for one process or one row, and is 240 by default. --rows and --settings are
for bench, as in --rows W,K1,G12 --settings cuda,portable,opencl.
END
}

logs=tenon-gpu-logs
jobs=$(nproc)
limit=240
stages=()
choices=()
while (($# > 0)); do
  case $1 in
    --logs) logs=${2-} && shift ;;
    --jobs) jobs=${2-} && shift ;;
    --timeout) limit=${2-} && shift ;;
    --rows | --settings) choices+=("$1" "${2-}") && shift ;;
    tests | conform | sanitize | gpt2 | hip | python | torch | bench) stages+=("$1") ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done
if [[ -z $logs || ! $jobs =~ ^[1-9][0-9]*$ || ! $limit =~ ^[1-9][0-9]*$ ]]; then
  usage >&2
  exit 2
fi
((${#stages[@]} > 0)) || stages=(tests conform sanitize gpt2 hip bench)

mkdir -p -- "$logs" && logs=$(realpath -- "$logs") && work=$(mktemp -d) || exit 1
trap 'rm -rf -- "$work"' EXIT
model=$work/model
export TENON_CACHE_DIR=${TENON_CACHE_DIR:-$work/cache} PYTHONDONTWRITEBYTECODE=1
PATH=$PATH:/sbin:${CUDA_HOME:-/usr/local/cuda}/bin

add_library_folder() { export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$1; }

find_libraries() {
  # Containers get NVIDIA's OpenCL driver without the loader, or the file that names it.
  [[ $(ldconfig -p) == *libOpenCL.so.1* ]] || add_library_folder "$bundle/lib/opencl"
  if [[ -z ${OCL_ICD_VENDORS-} ]] && ! grep -qs nvidia /etc/OpenCL/vendors/*.icd; then
    export OCL_ICD_VENDORS=$work/vendors/
    mkdir "$OCL_ICD_VENDORS"
    echo libnvidia-opencl.so.1 >"$OCL_ICD_VENDORS/nvidia.icd"
  fi
  # PyTorch's wheels bring NVRTC, cuBLASLt and cuDNN. With those, both sides of a benchmark use
  # the same.
  local packages library
  packages=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null)
  for library in "$packages"/nvidia/*/lib/lib{{nvrtc,cublasLt}.so.1[23],cudnn.so.9}; do
    [[ ! -f $library ]] || add_library_folder "${library%/*}"
  done
}

# start NAME COMMAND...: runs it in the background, once fewer than --jobs are running.
started=0
start() {
  while (($(jobs -rp | wc -l) >= jobs)); do wait -n; done
  local log
  printf -v log '%s/job-%04d' "$work" $((started++))
  echo "$1" >"$log.name"
  shift
  (
    timeout --kill-after=5 "$limit" "$@" </dev/null
    echo "exit code $? after $((SECONDS - begun)) s of the stage"
  ) >"$log.log" 2>&1 &
}

# Waits for what was started, writes it all to stderr, and reports what failed.
finish() {
  wait
  local log name status=0
  for log in "$work"/job-*.log; do
    name=$(<"${log%.log}.name")
    { echo "==== $name" && cat "$log"; } >&2
    if [[ $(tail -n 1 "$log") != *"exit code 0 after"* ]]; then
      status=1
      echo "FAILED $name: $(tail -n 1 "$log")"
      grep -aE '^\[  FAILED  \] .* ms\)$|(ERROR|RACECHECK) SUMMARY' "$log" ||
        tail -n 6 "$log" | head -n -1
    fi
  done
  cat "$work"/job-*.log | awk '
    /^\[       OK \] .* ms\)$/ { passed++ }
    /^\[  FAILED  \] .* ms\)$/ { failed++ }
    /^\[  SKIPPED \] .* ms\)$/ { skipped++; print "SKIPPED " $4 }
    END { if (passed + failed + skipped) printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }'
  rm -f "$work"/job-*
  return $status
}

# start_shards PROGRAM FILTER SHARDS [TOOL...]: deals the program's tests out to so many processes.
# GoogleTest's own sharding would be inherited by the processes that tests start.
start_shards() {
  local program=$1 filter=$2 shards=$3 folder flags
  shift 3
  folder=$(mktemp -d -p "$work")
  "$bundle/tests/$program" --gtest_list_tests --gtest_filter="$filter" |
    awk -v folder="$folder" -v shards="$shards" '
      /^[^ ]+\.( |$)/ { suite = $1 }
      /^  / { shard = count++ % shards; names[shard] = names[shard] ":" suite $1 }
      END { for (shard in names) print "--gtest_filter=" substr(names[shard], 2) >(folder "/" shard) }'
  for flags in "$folder"/*; do
    if [[ -f $flags ]]; then
      start "$program, shard ${flags##*/}${1:+ under ${*: -1}}" "$@" "$bundle/tests/$program" \
        --gtest_flagfile="$flags"
    else
      start "$program, which lists no test that matches $filter" false
    fi
  done
}

make_model() {
  [[ -d $model ]] || python3 "$bundle/examples/gpt2/reference.py" weights "$model" >&2
}

stage_tests() {
  local program
  # The operators take longest, as each case compiles a kernel.
  start_shards operators_test '*' "$jobs"
  while IFS= read -r program; do
    [[ $program == operators_test ]] || start_shards "$program" '*' 3
  done <"$bundle/tests/programs.txt"
  start tenon-user-kernel "$bundle/bin/tenon-user-kernel"
  finish
}

# conform PLUGIN NAME: the whole suite, also into NAME.html.
conform() {
  timeout "$limit" "$bundle/bin/tenon" conform "$1" --jobs "$((jobs < 128 ? jobs : 128))" \
    --html "$logs/$2.html"
}

stage_conform() {
  local status=0
  conform cuda cuda || status=1
  # The plugin lists GPUs before CPUs, so its first device is NVIDIA's.
  conform opencl opencl || status=1
  return $status
}

stage_sanitize() {
  # Tests provoke errors from the driver's calls, and one makes a kernel trap in a child process.
  # By default the tool waits only 10 s for the first call of the driver, which comes after the
  # plugins have been probed. It does not check OpenCL, so that plugin is left out.
  local sanitizer=(env TENON_DISABLE=opencl compute-sanitizer --error-exitcode 99
    --report-api-errors no --target-processes application-only --launch-timeout 0)
  local memcheck=("${sanitizer[@]}" --tool memcheck)
  # racecheck reports hazards inside cuBLASLt's own kernels, and crashes if told to pass over them.
  # Without the vendor's libraries all runs on the portable kernels, which are ours to check.
  local racecheck=(env TENON_CUBLASLT=off TENON_CUDNN=off "${sanitizer[@]}" --tool racecheck)
  local gpt2=("$bundle/bin/tenon-gpt2" --model "$model" --device cuda:0 --ids '1,2,3' --tokens 4)
  start_shards operators_test '*cuda_0' $(((jobs + 1) / 2)) "${memcheck[@]}"
  local sharing=({Reduction,Normalization,Attention,Matmul,Copy.Transposes}'*cuda_0')
  start_shards operators_test "$(IFS=: && echo "${sharing[*]}")" $(((jobs + 2) / 3)) "${racecheck[@]}"
  start_shards units_test '*cuda_0' 2 env TENON_CUBLASLT=off TENON_CUDNN=off "${memcheck[@]}"
  start_shards units_test '*cuda_0' 2 "${racecheck[@]}"
  # A capture that outlasts loading and freeing survives only without the tool.
  start_shards cuda_test '*Gpu.*:*/Gpu-*NothingRuins*' 2 "${memcheck[@]}"
  make_model
  start "tenon-gpt2 memcheck" "${memcheck[@]}" "${gpt2[@]}" --dtype bf16
  start "tenon-gpt2 racecheck" "${racecheck[@]}" "${gpt2[@]}" --dtype bf16
  finish
}

# compare_gpt2 --device DEVICE...
compare_gpt2() {
  make_model && timeout "$limit" python3 "$bundle/examples/gpt2/reference.py" compare "$model" \
    --program "$bundle/bin/tenon-gpt2" "$@" --no-fallbacks
}

stage_gpt2() {
  local devices=(--device cuda:0)
  [[ $listed != *'"opencl:0"'* ]] || devices+=(--device opencl:0)
  compare_gpt2 "${devices[@]}"
}

# In a subshell, so that only this stage has that build in place of the one for AMD.
stage_hip() (
  local plugin=$bundle/tests/hip/nvidia/libtenon_hip.so status=0
  export TENON_PLUGIN_PATH=$plugin TENON_DISABLE=cuda,level_zero,opencl
  add_library_folder "${CUDA_HOME:-/usr/local/cuda}/lib64"
  "$bundle/bin/tenon" doctor >&2
  conform "$plugin" hip || status=1
  compare_gpt2 --device hip:0 || status=1
  return $status
)

# Builds the Python package for this host's interpreter, and sets up `pytest` to test it.
build_bindings() {
  { cmake -S "$bundle/source/bindings/python" -B "$work/bindings" -DTENON_PREFIX="$bundle" &&
    cmake --build "$work/bindings" -j "$jobs"; } >&2 || return
  export PYTHONPATH=$work/bindings/python:$PWD/tests/support${PYTHONPATH:+:$PYTHONPATH}
  export TENON_BUILD_ROOT=$bundle
  pytest=(python3 -m pytest -q --tb=short -p pytest_tenon -p no:cacheprovider)
}

stage_python() (
  local file
  build_bindings || return
  for file in bindings/python/tests/test_*.py; do
    start "$file" "${pytest[@]}" "$file"
  done
  finish
)

stage_torch() (
  local tests=bindings/torch/tests device
  build_bindings && make_model || return
  export TENON_GPT2_DIR=$model CXXFLAGS=${CXXFLAGS-}
  start "the models" "${pytest[@]}" $tests/test_models.py
  start "the other tests" "${pytest[@]}" $tests --ignore $tests/test_models.py \
    --ignore $tests/test_opinfo.py
  if python3 -m pip show --quiet transformer-engine 2>/dev/null; then
    start TransformerEngine "${pytest[@]}" $tests/with_transformer_engine
  fi
  for device in host:0 minimal:0 opencl:0 cuda:0; do
    start "OpInfo on $device" env TENON_PLUGIN_PATH="$bundle/examples/libtenon_minimal.so" \
      python3 $tests/opinfo.py $device --jobs $(((jobs + 3) / 4)) --json "$logs/opinfo-${device%:*}.json"
  done
  finish
)

stage_bench() (
  make_model &
  build_bindings && wait $! &&
    python3 "$bundle/bench/run.py" "$bundle" --model "$model" --json "$logs/bench.json" \
      --timeout "$limit" "${choices[@]}"
)

main() {
  local stage summary=() status=0
  find_libraries
  "$bundle/bin/tenon" doctor >"$logs/doctor.log" 2>&1
  listed=$("$bundle/bin/tenon" devices --json)
  if [[ $listed != *'"cuda:0"'* ]]; then
    cat "$logs/doctor.log"
    echo "error: there is no usable NVIDIA GPU, so nothing was run"
    return 1
  fi
  "$bundle/bin/tenon" devices
  for stage in "${stages[@]}"; do
    echo "== $stage"
    begun=$SECONDS
    : >"$logs/$stage.log"
    # The log gets everything, and the terminal only stdout.
    if { "stage_$stage" >"$work/report"; } 2>>"$logs/$stage.log"; then
      summary+=("$stage: passed in $((SECONDS - begun)) s")
    else
      summary+=("$stage: FAILED after $((SECONDS - begun)) s, see $logs/$stage.log")
      [[ $stage == tests || $stage == sanitize ]] || tail -n 20 "$logs/$stage.log"
      status=1
    fi
    tee -a "$logs/$stage.log" <"$work/report"
  done
  echo "== summary"
  printf '%s\n' "${summary[@]}"
  return $status
}

main | tee "$logs/summary.txt"
