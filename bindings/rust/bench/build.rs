//! Compiles the C loop that Rust is timed against.

use std::env;
use std::process::Command;

fn main() {
    let (folder, headers) = ("../../../tests/bench/workers/go", "../../../include");
    let object = format!("{}/churn.o", env::var("OUT_DIR").expect("Cargo sets it"));
    let compiled = Command::new("cc")
        .args(["-O3", "-fPIC", "-I", headers, "-c", &format!("{folder}/churn.c"), "-o", &object])
        .status();
    assert!(compiled.expect("cc could not be started").success(), "churn.c did not compile");
    println!("cargo::rustc-link-arg={object}");
    for input in [folder, headers] {
        println!("cargo::rerun-if-changed={input}");
    }
}
