//! Imports run one way: no folder names one that is listed before it.

use std::fs;
use std::path::{Path, PathBuf};

/// Each directory, the path of its module, and its folders from the top down.
const LAYERS: [(&str, &str, &[&str]); 4] = [
    (
        "model/src",
        "crate",
        &["analysis", "schedulers", "checker", "reference", "environment", "scenario", "spec"],
    ),
    (
        "impl/src/engine",
        "crate::engine",
        &["explain", "cycle", "preemption", "placement", "queue", "cache"],
    ),
    (
        "impl/src/cluster",
        "crate::cluster",
        &["runtime", "decider", "leader", "status", "write", "watch", "telemetry", "client"],
    ),
    ("conformance/src", "crate", &["simulate", "live", "explore", "runner", "trace"]),
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|it| it == "rs")).collect()
}

/// The files that name a folder above their own. Tests and comments may.
fn upward_imports(directory: &str, module: &str, layers: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory);
    let mut found = Vec::new();
    for (at, layer) in layers.iter().enumerate() {
        for file in sources(&root.join(layer)) {
            let within = file.strip_prefix(&root).unwrap();
            if within.iter().any(|part| part == "tests" || part == "tests.rs") {
                continue;
            }
            let parent =
                vec!["super"; within.iter().count() - usize::from(file.ends_with("mod.rs"))];
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
                for above in &layers[..at] {
                    let paths = [module, &parent.join("::")].map(|it| format!("{it}::{above}::"));
                    if paths.iter().any(|path| line.contains(path)) {
                        found.push(format!("{directory}/{}: {}", within.display(), line.trim()));
                    }
                }
            }
        }
    }
    found
}

#[test]
fn imports_run_one_way() {
    for (directory, module, layers) in LAYERS {
        assert_eq!(upward_imports(directory, module, layers), [""; 0]);
    }
}

#[test]
fn the_opposite_order_is_refused() {
    for (directory, module, layers) in LAYERS {
        let reversed: Vec<_> = layers.iter().rev().copied().collect();
        assert!(!upward_imports(directory, module, &reversed).is_empty(), "{directory}");
    }
}
