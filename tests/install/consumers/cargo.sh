# shellcheck shell=bash
export LD_LIBRARY_PATH=$GOV_PREFIX/lib CARGO_TARGET_DIR=$PWD/target CARGO_PROFILE_DEV_DEBUG=false
cargo init --quiet --vcs none --name first
if ! said=$(cargo add --quiet gov --git "$GOV_GIT_URL" --branch main 2>&1); then
  # Debian 12's cargo-web does not suit the libgit2 that it links, and can clone nothing.
  [[ $said == *'invalid version 0 on git_proxy_options'* ]]
  echo "*** NOT RUN: this cargo cannot use a git URL, so the crate is taken from a clone's folder"
  git clone --quiet "$GOV_GIT_URL" ../clone-for-cargo
  cargo add --quiet gov --path ../clone-for-cargo/bindings/rust/gov
fi
cat >src/main.rs <<'END'
fn main() -> gov::Result<()> {
    let stream = gov::Stream::new(&gov::Provider::new(gov::Device::Host)?)?;
    let buffer = gov::DeviceBuffer::from_slice(&stream, b"hello")?;
    println!("{}", String::from_utf8_lossy(&buffer.to_vec(&stream)?));
    Ok(())
}
END
[[ $(cargo run --quiet) == hello ]]
[[ $(ldd target/debug/first) == *"$GOV_PREFIX/lib/libgov.so.1"* ]]

# Cargo keeps a clone for each URL, and this one will never be seen again.
if [[ ! -d ../clone-for-cargo ]]; then
  clone=$(cargo metadata --quiet --format-version 1 |
    grep -o '[^"]*/git/checkouts/gov-[0-9a-f]*' | sort -u)
  rm -r "$clone" "${clone/\/git\/checkouts\///git/db/}"
fi
