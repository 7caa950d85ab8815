//! Lists `scenarios/` for inclusion, so that a new scenario is a data file and nothing else.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=scenarios");
    let mut names = fs::read_dir("scenarios")?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| name.to_string_lossy().ends_with(".yaml"));
    names.sort();
    let include = |name| {
        format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/scenarios/\", {name:?})),")
    };
    let list: String = names.iter().map(include).collect();
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(folder.join("scenarios.rs"), format!("&[{list}]"))
}
