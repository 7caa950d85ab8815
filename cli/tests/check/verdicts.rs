//! The inputs in `verdicts/`. The first lines of each give its arguments and its exit status.

use std::fs;
use std::path::Path;

use crate::run;

#[test]
#[ignore = "slow: .ci/run runs it"]
fn each_input_gets_its_status() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check/verdicts");
    let mut wrong = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let first = if path.is_dir() { path.join("cluster.yaml") } else { path.clone() };
        let text = fs::read_to_string(first).unwrap();
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
        let mut arguments = vec![path.to_str().unwrap()];
        arguments.extend(field("# args:").split_whitespace());
        let outcome = run(&arguments, "");
        if outcome.status.to_string() != field("# status:") {
            wrong.push(format!("{arguments:?}:\n{}{}", outcome.out, outcome.errors));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
