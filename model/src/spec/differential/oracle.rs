//! The pipe to `model/proof/Oracle.lean`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::{env, thread};

use serde::de::DeserializeOwned;

const CLUSTERS: u64 = 100_000;

pub(super) fn clusters() -> u64 {
    env::var("QUIESCE_CLUSTERS").map_or(CLUSTERS, |it| it.parse().unwrap())
}

/// Puts the question of each case to Lean, which works while the next cases are made.
pub(super) fn ask<Case: Send + 'static, Answer: DeserializeOwned>(
    arguments: &[&str],
    cases: impl Iterator<Item = Case> + Send + 'static,
    question: fn(&Case) -> &str,
    mut compare: impl FnMut(&Case, Answer),
) {
    let oracle = env::var_os("QUIESCE_ORACLE").expect("scripts/proof sets QUIESCE_ORACLE");
    let mut lean = Command::new(oracle);
    let mut lean =
        lean.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (lean.stdin.take().unwrap(), lean.stdout.take().unwrap());
    let (sender, asked) = mpsc::channel();
    let asker = thread::spawn(move || {
        for case in cases {
            let is_asked = writeln!(input, "{}", question(&case)).is_ok();
            if sender.send(case).is_err() || !is_asked {
                break;
            }
        }
    });

    let mut lines = BufReader::new(output).lines();
    for case in asked {
        let line = lines.next().expect("Lean answers every question").unwrap();
        compare(&case, serde_json::from_str(&line).unwrap());
    }
    asker.join().unwrap();
    assert!(lean.wait().unwrap().success());
}
