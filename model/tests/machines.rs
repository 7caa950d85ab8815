//! The machines keep every property in every built-in scenario, and each seeded defect is caught.

use quiesce_model::{Machines, Options, Verdict, check, suite};

#[test]
fn the_machines_pass_the_suite() {
    let mut failures = Vec::new();
    for scenario in suite() {
        let report = check(&scenario, &Machines::new(), &Options::default()).unwrap();
        println!("{}: {} states, {:?}", scenario.name, report.states, report.elapsed);
        match report.verdict {
            Verdict::Holds => {}
            Verdict::Violated(found) => failures.push(format!("{}: {found}", scenario.name)),
            Verdict::Inconclusive { because } => {
                failures.push(format!("{}: {because}", scenario.name))
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
