use super::*;
use crate::{Defect, Judge, Machines, suite};

fn named(name: &str) -> Scenario {
    suite().into_iter().find(|scenario| scenario.name == name).unwrap()
}

fn outcome(name: &str, subject: &Machines, threads: usize, capacity: usize) -> impl Eq + use<> {
    let scenario = named(name);
    let options = Options { threads: threads.try_into().unwrap(), ..Options::default() };
    let memo = |first, scenario: &_| Memo::with_capacity(capacity, first, scenario);
    let (system, first) = System::start(&scenario, subject, &options.properties, memo).unwrap();
    let report = search(Arc::new(system), &first, &options);
    assert!(!matches!(report.verdict, Verdict::Inconclusive { .. }), "{:?}", report.verdict);
    (report.verdict, report.states, report.transitions)
}

#[test]
fn the_result_depends_neither_on_the_threads_nor_on_the_size_of_the_cache() {
    for (name, subject) in [
        ("volcano-5805", Machines::new()),
        ("kubernetes-137308", Machines::with(Defect::WarmFailover)),
        ("gang-refused-member", Machines::with(Defect::NoDryRun)),
    ] {
        assert!(outcome(name, &subject, 1, 100_000) == outcome(name, &subject, 4, 50), "{name}");
    }
}

/// The judge shares its clauses with the reference scheduler, so a wrong clause would fool both.
#[test]
fn the_store_alone_shows_what_a_blind_judge_lets_pass() {
    for (name, defect) in [
        ("limit-forces-preemption", Defect::IgnoresLimits),
        ("reserved-is-never-lent", Defect::LendsReserved),
        ("scheduler-plugins-930", Defect::BindsOneByOne),
        ("topology-replacement", Defect::IgnoresDomains),
        ("anti-affinity-needs-victims", Defect::IgnoresExclusion),
        ("host-port-of-a-stuck-pod", Defect::IgnoresExclusion),
    ] {
        let (subject, options) = (Machines::with(defect), Options::judging([defect.caught_by()]));
        let blind = |mut first: JudgedSubject, scenario: &_| {
            first.judge = Judge::new(BTreeSet::new());
            Memo::new(first, scenario)
        };
        let (system, first) =
            System::start(&named(name), &subject, &options.properties, blind).unwrap();
        let verdict = search(Arc::new(system), &first, &options).verdict;
        assert!(matches!(verdict, Verdict::Violated(_)), "{defect} in {name}: {verdict:?}");
    }
}
