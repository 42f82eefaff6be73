fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_FEATURE_DLOPEN").is_some() {
        return;
    }
    let this = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    let major: u32 = env!("CARGO_PKG_VERSION_MAJOR").parse().expect("a number");
    let next_major = (major + 1).to_string();
    let mut config = pkg_config::Config::new();
    if let Err(error) = config.range_version(this..next_major.as_str()).probe("gov") {
        eprintln!("{error}");
        eprintln!("Install gov with `tools/dev install PREFIX`, or use the `dlopen` feature.");
        std::process::exit(1);
    }
}
