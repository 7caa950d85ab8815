//! Lists `traces/` for inclusion, so that a new trace is a data file and nothing else.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=traces");
    let mut lines = Vec::new();
    for entry in fs::read_dir("traces")? {
        let path = format!("/traces/{}", entry?.file_name().display());
        if path.ends_with(".json") {
            lines.push(format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?})),"));
        }
    }
    lines.sort();
    let out = env::var("OUT_DIR").map_err(io::Error::other)?;
    fs::write(Path::new(&out).join("traces.rs"), format!("&[{}]", lines.concat()))
}
