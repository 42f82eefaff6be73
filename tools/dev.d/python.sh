# shellcheck shell=bash disable=SC2154 # tools/dev and setup.sh set the shared variables
# The wheel, and what the Python package's tests need. PyTorch and CuPy are used if python3 has
# them, and never fetched.

numpy=numpy==2.2.6 # the last for Python 3.10

set_up_python_suite() {
  python3 -c 'import numpy, pytest' 2>/dev/null || venv_install pytest==9.2.0 "$numpy"
}

set_up_pip_consumer() {
  venv_install "$numpy"
  export GOV_TEST_PYTHON=$venv/bin/python MESON=$meson
}

# Prints the wheel's path. It calls pip's back end, but keeps the build folder for the next time.
command_wheel() {
  local folder=$build-wheel output
  output=$(realpath -m "$folder/dist")
  [[ -z ${1-} ]] || output=$(from_caller "$1")
  say "Building $folder"
  MESON=$meson GOV_JOBS=$jobs python3 bindings/python/backend/gov_wheel.py "$folder" "$output"
}

mypy=mypy==2.5.0
set_up_docs_suite() { venv_install "$mypy" "$numpy"; }

# Only the headers, which are a few megabytes of each wheel.
set_up_torch_headers() {
  local version
  while read -r version; do
    [[ ! -d .deps/torch/$version ]] || continue
    say "Unpacking the headers of PyTorch $version into .deps/torch"
    python3 tools/dev.d/torch_headers.py "$version" ".deps/torch/$version"
  done <tests/torch_backend/versions.txt
}
