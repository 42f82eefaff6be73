# shellcheck shell=bash disable=SC2154 # tools/dev and setup.sh set the shared variables
# Runs a libFuzzer target of tests/stress under AddressSanitizer and UndefinedBehaviorSanitizer.

# Clang before 16 cannot compile the library's C++20, and is the default on some supported releases.
set_up_libfuzzer() {
  local version
  clang_suffix=''
  version=$(clang++ -dumpversion 2>/dev/null | cut -d. -f1) || version=0
  if ((version < 16)); then
    version=19 clang_suffix=-19
    have clang++-19 || apt_install clang-19
  fi
  echo 'extern "C" int LLVMFuzzerTestOneInput() { return 0; }' |
    "clang++$clang_suffix" -x c++ -fsanitize=fuzzer,address -o /dev/null - 2>/dev/null ||
    apt_install "libclang-rt-$version-dev"
  have "llvm-symbolizer-$version" || have llvm-symbolizer || apt_install "llvm-$version"
  ASAN_SYMBOLIZER_PATH=$(command -v "llvm-symbolizer-$version" || command -v llvm-symbolizer)
  export ASAN_SYMBOLIZER_PATH
}

# command_fuzz NAME [SECONDS]: the seeds are the files of any folder seeds/NAME under tests/stress.
command_fuzz() {
  local name=$1 seconds=${2:-60} folder=$build-fuzz cache='' programs program seeds
  local flags='-g1 -fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
  [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "the seconds must be a whole number above 0, not $seconds"
  set_up_libfuzzer
  ! have ccache || cache='ccache '
  CC=${cache}clang$clang_suffix CXX=${cache}clang++$clang_suffix GOV_UNITY=${GOV_UNITY:-on} \
    configure "$folder" -Dfuzzers=true -Db_sanitize=address,undefined -Db_lundef=false \
    -Doptimization=1 -Ddebug=false "-Dc_args=$flags" "-Dcpp_args=$flags"
  ninja -C "$folder" build.ninja >/dev/null
  programs=$(ninja -C "$folder" -t targets all | sed -nE 's|^(tests/stress/(.*/)?fuzz-[a-z-]+):.*|\1|p')
  program=$(grep -e "/fuzz-$name\$" <<<"$programs") ||
    die "there is no fuzzer $name. There are: $(awk -F/fuzz- '{print $NF}' <<<"$programs" | xargs)"
  compile "$folder" "$program"
  mapfile -t seeds < <(find tests/stress -type d -path "*/seeds/$name")
  mkdir -p "$folder/corpus/$name" "$folder/findings"
  ! setarch -R true 2>/dev/null || launcher=(setarch -R)
  say "Fuzzing $name for $seconds s. An input that fails is kept in $folder/findings"
  # A target that wants the fake driver depends on it, and finds it here.
  LD_LIBRARY_PATH=$(realpath -m "$folder/tests/fake")${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    "${launcher[@]}" "$folder/$program" "-max_total_time=$seconds" -timeout=60 -print_final_stats=1 \
    "-artifact_prefix=$folder/findings/$name-" "$folder/corpus/$name" "${seeds[@]}"
}
