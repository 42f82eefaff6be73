# shellcheck shell=bash
# A new module, from a clone of which only the Go module's folder and its page are left.
git clone --quiet "$GOV_GIT_URL" whole
mkdir -p clone/bindings clone/docs module
mv whole/bindings/go clone/bindings/
mv whole/docs/go.md clone/docs/
mv whole/tests/go helpers
rm -rf whole

# shellcheck source=tests/go/environment.sh
source helpers/environment.sh
use_go_checks
LD_LIBRARY_PATH=$GOV_PREFIX/lib helpers/use-from-clone "$PWD/clone" module
