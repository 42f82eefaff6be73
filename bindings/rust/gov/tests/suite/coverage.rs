//! The safe crate covers the whole C ABI.

use std::collections::BTreeSet;
use std::fs;

const GENERATED: &str = include_str!("../../../gov-sys/src/generated.rs");

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// The functions and statuses that `code` names only in comments, or not at all.
fn unused(code: &str) -> Vec<&'static str> {
    let lines = code.lines().filter_map(|line| line.split("//").next());
    let used: BTreeSet<_> = lines.flat_map(words).collect();
    let declared = GENERATED.lines().filter_map(|line| {
        let status = line.strip_prefix("pub const ").filter(|rest| rest.starts_with("GOV_ERROR_"));
        words(status.or(line.trim().strip_prefix("pub fn "))?).next()
    });
    declared.filter(|name| !used.contains(name)).collect()
}

#[test]
fn every_c_function_and_status_is_used() -> std::io::Result<()> {
    let mut code = String::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))? {
        code += &fs::read_to_string(entry?.path())?;
    }
    assert_eq!(unused(&code), [""; 0], "the gov crate does not wrap these");
    assert!(
        unused(&code.replace("gov_stream_join", "// gov_stream_join")).contains(&"gov_stream_join")
    );
    Ok(())
}
