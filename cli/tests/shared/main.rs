//! Tests that read the folder `shared` beside the project.

mod corpus;
mod manifests;
mod philly;

use assert_cmd::Command;

const SHARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared");

/// The exit status, and all that is printed.
fn check(paths: &[&str], arguments: &[&str], input: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
    command.current_dir(SHARED).arg("check").args(paths).args(arguments).write_stdin(input);
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}
