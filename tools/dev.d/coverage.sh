# shellcheck shell=bash disable=SC2154 # tools/dev and setup.sh set the shared variables
# How many of the library's lines its C suites run, on the host device and the fake driver.

command_coverage() {
  local folder=$build-coverage least_percent=90 name tests=(layout placement ids lists policy order budget checks pages splice-choice)
  venv_install gcovr==8.9
  GOV_UNITY=${GOV_UNITY:-on} configure "$folder" -Db_coverage=true -Doptimization=0 -Ddebug=false
  find "$folder" -name '*.gcda' -delete
  for name in provider transfer governor plan model faults; do
    tests+=("$name-host" "$name-fake")
  done
  # Meson builds only what these tests need.
  "$meson" test -C "$folder" --quiet --print-errorlogs --num-processes "$jobs" \
    --timeout-multiplier 4 "${tests[@]}"
  say "Each line's count is in $folder/coverage/index.html"
  mkdir -p "$folder/coverage"
  "$venv/bin/gcovr" --root . --filter lib/ --merge-mode-functions=merge-use-line-min \
    --txt - --html-details "$folder/coverage/index.html" --fail-under-line "$least_percent" \
    "$folder/lib" "$folder/tests/unit"
}
