# shellcheck shell=bash disable=SC2154 # tools/dev and setup.sh set the shared variables
# The ABI check, and what it and the install tests need beyond a build.

set_up_abi_check() {
  local version=2.23
  local folder=$root/.deps/pycparser-$version
  have abidiff || apt_install abigail-tools
  have git || apt_install git
  if [[ ! -d $folder ]]; then
    say "Unpacking pycparser $version into .deps"
    unpack_wheels "$folder" "pycparser==$version"
  fi
  export PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH}
}

set_up_abi_suite() {
  have cmake || apt_install cmake
  set_up_abi_check
  set_up_rust
  set_up_pip_consumer
  export MESON=$meson
}

command_abi_check() {
  local library=()
  set_up_abi_check
  if [[ ! " $* " =~ \ (--library[\ =]|--help\ |-h\ ) ]]; then
    configure "$build"
    compile "$build" library
    library=(--library "$(realpath "$build/lib/libgov.so")")
  fi
  cd "$caller_dir" || return
  PYTHONPATH=$root/abi:$PYTHONPATH python3 -m checker "${library[@]}" "$@"
}
