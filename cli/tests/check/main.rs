//! `quiesce check` and `quiesce explore`, as a user runs them.

mod audit;
mod flavors;
mod input;
mod kueue;
mod made_up;
mod output;
mod verdicts;
mod volcano;
mod volcano_made_up;
mod volcano_plugins;
mod volcano_traces;

use assert_cmd::Command;
use serde_json::Value;

struct Outcome {
    status: i32,
    out: String,
    errors: String,
}

impl Outcome {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.errors))
    }

    /// Both streams are searched for each text.
    #[track_caller]
    fn is(&self, status: i32, texts: &[&str]) {
        let all = format!("{}{}", self.out, self.errors);
        assert_eq!(self.status, status, "{all}");
        for text in texts {
            assert!(all.contains(text), "`{text}` is not in:\n{all}");
        }
    }
}

fn run(arguments: &[&str], input: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
    let output = command.arg("check").args(arguments).write_stdin(input).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        errors: text(output.stderr),
    }
}

/// Checks manifests that come through standard input.
fn check(manifests: &str, arguments: &[&str]) -> Outcome {
    run(&[&["-"], arguments].concat(), manifests)
}

/// The same, with no workloads but their own.
fn check_given(manifests: &str, arguments: &[&str]) -> Outcome {
    check(manifests, &[&["--workloads-only"], arguments].concat())
}

/// One of the cases whose verdict was seen on the real scheduler.
fn case(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/check/cases/{name}.yaml", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}
