//! A scheduler that has only the required methods gets every analysis, and no false pass.

use quiesce_api::manifest::{Manifests, Reaction, Source};

use super::{Evictions, Finding, Request, review, search_without_lag};
use crate::schedulers::toy;
use crate::{Machines, Options, Verdict};

/// One node, and a Job of one pod for each priority.
fn cluster(priorities: &[i32]) -> Manifests {
    let mut text = String::from(
        "{apiVersion: v1, kind: Node, metadata: {name: host}, status: {allocatable: {cpu: 1}}}\n",
    );
    for at in 0..priorities.len() {
        text += &format!(
            "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: job{at}}}, spec: {{template: \
             {{spec: {{schedulerName: quiesce, containers: [{{resources: {{requests: {{cpu: 1}}}}}}]}}}}}}}}\n"
        );
    }
    let mut manifests = Manifests::read(&[Source { name: "toy.yaml".into(), text }]).unwrap();
    for (workload, priority) in manifests.workloads.iter_mut().zip(priorities) {
        workload.priority = *priority;
    }
    manifests
}

fn finding(manifests: &Manifests, makes_up: bool) -> Finding {
    let request = Request { makes_up, ..Request::new(toy::RULES) };
    review(manifests, &request, &Machines::new(), &Options::default()).unwrap().findings.remove(0)
}

fn is_inconclusive(finding: &Finding, words: &str) -> bool {
    matches!(&finding.verdict, Verdict::Inconclusive { because } if because.contains(words))
}

#[test]
fn the_search_without_lag_the_checker_and_the_simulation_all_find_its_loop() {
    let equals = cluster(&[0, 0]);
    assert_eq!(search_without_lag(&equals, toy::RULES), Ok(Evictions::MaybeEndless));
    let found = finding(&equals, true);
    assert_eq!(found.verdict, Verdict::Violated(()), "{found:?}");
    assert!(found.timing.is_some_and(|timing| timing.is_steady()));
    assert!(found.explanation.is_some_and(|sentence| sentence.contains("evicts default/job")));
}

#[test]
fn workloads_that_settle_pass() {
    let ranked = cluster(&[0, 1]);
    assert_eq!(search_without_lag(&ranked, toy::RULES), Ok(Evictions::Finite));
    assert_eq!(finding(&ranked, false).verdict, Verdict::Holds);
}

#[test]
fn what_it_cannot_do_keeps_a_pass_back() {
    let mut ranked = cluster(&[0, 1]);
    assert!(is_inconclusive(&finding(&ranked, true), "cannot make up workloads"));
    ranked.workloads[0].awaits_admission = true;
    assert!(is_inconclusive(&finding(&ranked, false), "not modelled"));
    ranked.workloads[0].awaits_admission = false;
    ranked.workloads[1].roles[0].on_eviction = Reaction::RestartJob;
    assert!(is_inconclusive(&finding(&ranked, false), "not modelled"));
}
