# shellcheck shell=bash disable=SC2154 # tools/dev and setup.sh set the shared variables
# The Rust toolchain, and the commands that use it.

rust_workspace=bindings/rust/Cargo.toml
export CARGO_BUILD_JOBS=$jobs

has_rust() {
  local oldest version
  oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$rust_workspace")
  version=$(cargo --version 2>/dev/null) || return
  printf '%s\n' "$oldest" "${version#cargo }" | sort --check=quiet --version-sort &&
    cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1
}

# use_conda_rust VERSION
use_conda_rust() {
  local folder=$root/.deps/rust-$1
  if [[ ! -x $folder/bin/cargo ]]; then
    have micromamba || return
    say "Installing conda-forge's Rust $1 into .deps"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      --no-deps "rust==$1" "rust-std-$(uname -m)-unknown-linux-gnu==$1" >&2 || return
  fi
  export PATH=$folder/bin:$PATH
  has_rust
}

# A toolchain that is installed here leaves the user's default one as it was.
set_up_rust() {
  local version=1.95.0
  have cargo || [[ ! -d ${CARGO_HOME:-$HOME/.cargo}/bin ]] || PATH+=:${CARGO_HOME:-$HOME/.cargo}/bin
  has_rust && return
  if ! have rustup; then
    use_conda_rust "$version" && return
    # Debian 12 packages no rustup, but keeps a recent Rust under these names.
    if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
      apt_install cargo-web rustfmt-web rust-web-clippy ca-certificates
    else
      apt_install rustup ca-certificates
    fi
  fi
  if have rustup; then
    export RUSTUP_TOOLCHAIN=$version
    has_rust && return
    say "Installing Rust $version with rustup"
    rustup toolchain install "$version" --no-self-update --profile minimal -c clippy -c rustfmt >&2
  fi
  has_rust || die "install a recent Rust with rustfmt and clippy; $rust_workspace has the oldest"
}

set_up_rust_suite() {
  set_up_rust
  [[ -n ${LIBCLANG_PATH-} ]] || compgen -G '/usr/lib/*/libclang-[0-9]*.so*' >/dev/null ||
    apt_install libclang1
}

# cargo_for FOLDER COMMAND [ARGUMENT...]: runs cargo against the library of a Meson build.
cargo_for() {
  local folder
  folder=$(realpath "$1")
  CARGO_TARGET_DIR=$folder/cargo PKG_CONFIG_PATH=$folder/meson-uninstalled \
    cargo "$2" --locked --quiet --manifest-path "$rust_workspace" "${@:3}"
}

# build_rust_worker FOLDER: makes FOLDER/tests/bench/worker-rust. FOLDER must be configured.
build_rust_worker() {
  set_up_rust
  compile "$1" library || return
  say "Building worker-rust"
  # shellcheck disable=SC2016 # the loader expands it
  cargo_for "$1" rustc --release --package worker-rust -- -C 'link-arg=-Wl,-rpath,$ORIGIN/../../lib' &&
    install -D "$1/cargo/release/worker-rust" "$1/tests/bench/worker-rust"
}

# format_rust [--check]
format_rust() {
  cargo fmt --all --manifest-path "$rust_workspace" "$@" &&
    cargo fmt --manifest-path bindings/rust/generator/Cargo.toml "$@"
}

lint_rust() {
  local status=0
  set_up_rust
  say "rustfmt and clippy"
  format_rust --check || status=1
  configure "$build"
  cargo_for "$build" clippy --workspace --all-targets --features gov/cudarc -- -D warnings || status=1
  cargo_for "$build" clippy --package gov --features cudarc,dlopen --test dlopen -- -D warnings ||
    status=1
  return "$status"
}

command_bindgen() {
  set_up_rust_suite
  bindings/rust/generator/run
  tests/rust/digest >tests/rust/generated.sha256
}
