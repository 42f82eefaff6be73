# shellcheck shell=bash
# How Go finds a build of gov. tools/dev and this folder's `run` source it.

# One set of flags for the tests, the linters and the install test, since Go compiles its standard
# library again for each.
use_go_checks() { export GOEXPERIMENT=cgocheck2 GOFLAGS="${GOFLAGS-} -race"; }

# use_go_build SOURCE_ROOT BUILD_FOLDER
use_go_build() {
  local folder key
  folder=$(realpath "$2")
  # Go's cache sees neither headers outside a package nor what pkg-config says. The compiler's -D
  # does nothing in a module, so it can carry both into the cache's key.
  key=$(cat - "$1"/include/gov/*.h <<<"$folder" | sha256sum)
  export PKG_CONFIG_PATH=$folder/meson-uninstalled${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  export CGO_ENABLED=1 GOWORK=off GOFLAGS="-buildvcs=false -gcflags=gov=-D=${key:0:16}"
}

# Whether the go on the PATH is as new as the module asks.
have_go() { [[ $(go env GOVERSION 2>/dev/null) =~ ^go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 24)); }
