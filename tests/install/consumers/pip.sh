# shellcheck shell=bash
# The package without the library, from a git URL, a copy of its folder and a wheel. It finds the
# library through pkg-config. tests/python/installed has the wheel with the library.
git clone --quiet "$GOV_GIT_URL" clone
mv clone/bindings/python folder
# The first sample of the package's page.
awk '/^```$/ && inside { exit } inside; /^```python$/ { inside = 1 }' clone/docs/python.md >first.py
rm -rf clone
unset PYTHONPATH GOV_LIBRARY GOV_PYTHON_LIBRARY

# `tools/dev` puts pip and NumPy there, so that nothing is downloaded here.
python=${GOV_TEST_PYTHON:-python3}
pip=("$python" -m pip --quiet --disable-pip-version-check --no-cache-dir)
offline=(--no-index --no-build-isolation)
"${pip[@]}" wheel "${offline[@]}" ./folder
"${pip[@]}" install "${offline[@]}" --target from-wheel "gov-$GOV_VERSION-py3-none-any.whl"
"${pip[@]}" install "${offline[@]}" --target from-folder ./folder
"${pip[@]}" install "${offline[@]}" --target from-git --config-settings library=none \
  "git+${GOV_GIT_URL/file:\/\//file://localhost}@main#subdirectory=bindings/python"
rm -rf folder

for installed in from-wheel from-folder from-git; do
  [[ -f $installed/gov/py.typed ]]
  [[ $(PYTHONPATH=$installed "$python" first.py) == "[1. 1. 1.] 12" ]]
done
