# shellcheck shell=bash disable=SC2154 # tools/dev and setup.sh set the shared variables
# What the Python package's tests need. PyTorch and CuPy are used if python3 has them, never fetched.

numpy=numpy==2.2.6 # the last for Python 3.10

set_up_python_suite() {
  python3 -c 'import numpy, pytest' 2>/dev/null || venv_install pytest==9.2.0 "$numpy"
}

set_up_pip_consumer() {
  venv_install flit_core==3.12.0 "$numpy"
  export GOV_TEST_PYTHON=$venv/bin/python
}

mypy=mypy==2.5.0
set_up_docs_suite() { venv_install "$mypy" "$numpy"; }
