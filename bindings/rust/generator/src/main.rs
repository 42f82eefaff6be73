//! Prints gov-sys's `generated.rs`. The arguments go to clang, and must let it find `gov/gov.h`.

use bindgen::callbacks::{IntKind, ParseCallbacks};
use bindgen::{Builder, RustTarget};
use std::error::Error;

/// bindgen ignores a literal's suffix, and cannot know which constants are statuses.
#[derive(Debug)]
struct ConstantTypes;

impl ParseCallbacks for ConstantTypes {
    fn int_macro(&self, name: &str, _value: i64) -> Option<IntKind> {
        if name == "GOV_OK" || name.starts_with("GOV_ERROR_") {
            Some(IntKind::I32)
        } else if matches!(name, "GOV_FOREVER" | "GOV_LAYOUT_UNLIMITED") || name.ends_with("_NS") {
            Some(IntKind::U64)
        } else {
            None
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let code = Builder::default()
        .header_contents("all.h", "#include <gov/gov.h>")
        .clang_args(std::env::args().skip(1))
        .allowlist_item("(gov|GOV)_.*")
        .parse_callbacks(Box::new(ConstantTypes))
        .rust_target(RustTarget::stable(82, 0).map_err(|error| error.to_string())?)
        .use_core()
        .derive_default(true)
        .generate_comments(false)
        .merge_extern_blocks(true)
        .generate()?
        .to_string();
    // gov-sys's `functions!` turns the one list into either imports or run-time look-ups.
    print!("{}", code.replace("unsafe extern \"C\" {", "functions! {"));
    Ok(())
}
