# shellcheck shell=bash disable=SC2154 # tools/dev and setup.sh set the shared variables
# The test commands.

launcher=()       # what Meson's test runner is started through
totals_options=() # for totals.py
targets=(all meson-test-prereq)
sanitized_slowdown=4 # what a sanitized test's time-out is multiplied by

# run_tests FOLDER SUITE [MESON_TEST_ARGUMENT...]: an empty suite is every test.
run_tests() {
  local folder=$1 log=$1/meson-logs/testlog.json status=0
  local arguments=(-C "$folder" --no-rebuild ${2:+--suite "$2"})
  compile "$folder" "${targets[@]}"
  [[ $("$meson" test "${arguments[@]}" --list 2>&1) != *"No "*"tests defined"* ]] ||
    die "there is no suite $2"
  rm -f "$log"
  "${launcher[@]}" "$meson" test "${arguments[@]}" --print-errorlogs --num-processes "$jobs" \
    "${@:3}" || status=$?
  python3 tools/dev.d/totals.py "${totals_options[@]}" "$log" || status=$?
  return "$status"
}

command_test() {
  case ${1-} in '' | python) set_up_browser && set_up_onnxruntime ;; esac
  case ${1-} in '' | docs) set_up_onnxruntime ;; esac
  case ${1-} in '' | docs | abi) set_up_docs_suite ;; esac
  case ${1-} in '' | abi | host) set_up_abi_suite ;; esac
  case ${1-} in '' | python | programs | cuda) set_up_python_suite ;; esac
  case ${1-} in '' | python) set_up_pip_consumer && set_up_torch_headers ;; esac
  case ${1-} in '' | cpp | docs) set_up_cccl ;; esac
  case ${1-} in '' | rust) set_up_rust_suite ;; esac
  case ${1-} in '' | go | abi | host) set_up_go ;; esac # abi and host have the install test
  configure "$build"
  run_tests "$build" "${1-}"
}

# choose_sweep_points USUAL_STRIDE: a sanitized sweep of faults tries every n-th point. The offset
# comes from the commit, so that a run can be repeated and later commits try the other points.
choose_sweep_points() {
  local commit=0 origin='there is no commit'
  if [[ -n ${GOV_SWEEP_OFFSET-} ]]; then
    origin='as given'
  elif [[ -e .git ]] && commit=$(git rev-parse --quiet --verify HEAD); then
    origin="from commit ${commit:0:7}"
  fi
  export GOV_SWEEP_STRIDE=${GOV_SWEEP_STRIDE:-$1}
  export GOV_SWEEP_OFFSET=${GOV_SWEEP_OFFSET:-$((16#0${commit:0:7}))}
  say "Fault sweeps: GOV_SWEEP_STRIDE=$GOV_SWEEP_STRIDE GOV_SWEEP_OFFSET=$GOV_SWEEP_OFFSET ($origin)"
}

# run_sanitized NAME SANITIZERS OPTIMIZATION SUITE
run_sanitized() {
  local folder=$build-$1
  # Reports need only line tables. UBSan's checks compile in half the time if they cannot return.
  local flags='-g1 -fno-sanitize-recover=all'
  GOV_UNITY=${GOV_UNITY:-on} configure "$folder" "-Db_sanitize=$2" -Db_lundef=false \
    "-Doptimization=$3" -Ddebug=false "-Dc_args=$flags" "-Dcpp_args=$flags"
  # The sanitizers of GCC 13 and earlier fail at random under the wider address randomisation of
  # newer kernels. A container may forbid turning it off.
  if setarch -R true 2>/dev/null; then
    launcher=(setarch -R)
  fi
  targets=(meson-test-prereq)
  # NVIDIA's driver is not instrumented, so the fake driver stands in for it.
  run_tests "$folder" "$4" --no-suite cuda --timeout-multiplier "$sanitized_slowdown"
}

command_asan() {
  export ASAN_OPTIONS=${ASAN_OPTIONS:-detect_stack_use_after_return=1:abort_on_error=1}
  export UBSAN_OPTIONS=${UBSAN_OPTIONS:-halt_on_error=1:abort_on_error=1:print_stacktrace=1}
  choose_sweep_points 4
  # At -O1 this instrumented code takes half as long again to compile.
  run_sanitized asan address,undefined g "${1-}"
}

command_tsan() {
  export TSAN_OPTIONS=${TSAN_OPTIONS:-halt_on_error=1:second_deadlock_stack=1:atexit_sleep_ms=0}
  TSAN_OPTIONS+=":suppressions='$root/tools/dev.d/tsan.supp'"
  choose_sweep_points 12
  run_sanitized tsan thread 1 "${1-}"
}

command_sweep() {
  export GOV_SWEEP_STRIDE=1
  sanitized_slowdown=40
  command_asan faults
  command_tsan faults
}

command_gpu_test() {
  local reason
  set_up_cccl
  build_default
  reason=$(no_gpu_reason)
  [[ -z $reason ]] || die "gpu-test needs a GPU: $reason"
  "$build/tools/cli/gov" info
  set_up_python_suite
  totals_options=(--all-must-run)
  # One at a time, since a test may fill the device or measure what is free on it.
  jobs=1 run_tests "$build" cuda
  if have compute-sanitizer; then
    say "The transfer suite under compute-sanitizer"
    GOV_TEST_DEVICE=cuda compute-sanitizer --tool memcheck --error-exitcode 1 \
      "$build/tests/transfer/test-transfer"
  else
    say "SKIPPED: the run under compute-sanitizer, which is not on the PATH"
  fi
}
