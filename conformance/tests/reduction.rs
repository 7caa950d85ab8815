//! A reduced search finds what the unreduced one does.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use quiesce_api::{Action, Demand, Event, Ledger};
use quiesce_conformance::Production;
use quiesce_model::scenario::Fault;
use quiesce_model::{Machines, Options, Report, Scenario, Subject, Sweep, Verdict, check};

/// A scheduler that notes its books and its decisions in every state, without the lives of pods.
#[derive(Clone, Debug)]
struct Watched<S>(S, Arc<Mutex<BTreeSet<String>>>);

impl<S: Hash> Hash for Watched<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl<S: Subject> Subject for Watched<S> {
    fn handle(&mut self, event: &Event) {
        self.0.handle(event);
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        let decisions = self.0.decisions();
        let actions: Vec<_> = decisions.iter().map(|(_, actions)| actions).collect();
        let note = format!("{:?} {:?} {actions:?}", self.ledger(), self.record());
        let without_life = |part: &str| part.trim_start_matches(char::is_numeric).to_owned();
        self.1.lock().unwrap().insert(note.split('.').map(without_life).collect());
        decisions.into_iter().map(|(next, actions)| (Self(next, self.1.clone()), actions)).collect()
    }

    fn ledger(&self) -> Option<Ledger> {
        self.0.ledger()
    }

    fn record(&self) -> Option<Vec<Demand>> {
        self.0.record()
    }
}

/// A gang that arrives reclaims from one that is re-created, under any `faults` faults.
fn reclaim(members: u32, lag: u8, faults: u8) -> Scenario {
    let on = vec!["n"; members as usize].join(", ");
    let mut scenario = Scenario::parse(&format!(
        "
        version: 1
        name: reclaim
        nodes: [{{name: n, allocatable: {{cpu: {members}}}}}]
        queues: [{{name: owner, guaranteed: {{cpu: 1}}}}, {{name: guest}}]
        gangs:
          - {{name: loan, queue: guest, members: [{{count: {members}, requests: {{cpu: 1}}, on: [{on}]}}]}}
          - {{name: own, queue: owner, arrives: anyTime, members: [{{count: 1, requests: {{cpu: 1}}}}]}}
        bounds: {{lag: {lag}, mostFaults: {faults}}}
        "
    ))
    .unwrap();
    scenario.bounds.faults = Fault::ALL.map(|fault| (fault, faults)).into();
    scenario
}

/// The unreduced search and the reduced one, which must both hold and see the same.
fn both(scenario: &Scenario, subject: impl Subject) -> [Report; 2] {
    let [(full, seen_in_full), (reduced, seen)] = [false, true].map(|reduces| {
        let (mut options, watched) = (Options::default(), Watched(subject.clone(), Arc::default()));
        (options.cross_check, options.reduces) = (false, reduces);
        let report = check(scenario, &watched, &options).unwrap();
        assert_eq!(report.verdict, Verdict::Holds);
        (report, watched.1.lock().unwrap().clone())
    });
    assert_eq!(Vec::from_iter(seen_in_full.symmetric_difference(&seen)), [""; 0]);
    [full, reduced]
}

#[test]
fn without_spent_faults_the_scheduler_is_still_met_in_every_state() {
    let scenario = reclaim(1, 0, 2);
    for [full, reduced] in [both(&scenario, Production::new()), both(&scenario, Machines::new())] {
        assert_eq!(reduced.scheduler_states, full.scheduler_states);
        assert!(2 * reduced.states < full.states);
    }
}

#[test]
fn without_the_lives_of_pods_every_decision_is_still_met() {
    for scenario in [reclaim(2, 1, 0), reclaim(3, 1, 0), reclaim(1, 1, 1)] {
        for [full, reduced] in
            [both(&scenario, Production::new()), both(&scenario, Machines::new())]
        {
            assert!(reduced.scheduler_states < full.scheduler_states);
        }
    }
}

#[test]
fn only_the_order_of_priorities_matters() {
    fn graphs(subject: impl Subject) -> [(usize, u64); 3] {
        [[0, 0], [1, 1], [0, 1]].map(|priorities| {
            let mut scenario = reclaim(2, 1, 0);
            for (gang, priority) in scenario.gangs.iter_mut().zip(priorities) {
                (gang.priority, gang.queue) = (priority, Some("guest".into()));
            }
            let report = check(&scenario, &subject, &Options::default()).unwrap();
            (report.states, report.transitions)
        })
    }
    for [low, high, unequal] in [graphs(Production::new()), graphs(Machines::new())] {
        assert!(low == high && low != unequal);
    }
}

#[test]
fn a_reduced_sweep_covers_the_same_clusters_in_fewer_states() {
    let sweep = Sweep::quick().pop().unwrap();
    let [full, reduced] = [sweep.clone().unreduced(), sweep]
        .map(|sweep| sweep.check(&Production::new(), &Options::default()));
    assert_eq!((full.verdict, full.covered), (Verdict::Holds, full.clusters));
    assert_eq!((reduced.verdict, reduced.covered), (Verdict::Holds, full.clusters));
    assert!(reduced.states < full.states);
}
