//! Holding the rules to histories, as the measure of their fidelity does.

use quiesce_api::manifest::{Manifests, Source};
use quiesce_model::rules::Observation::{self, *};
use quiesce_model::rules::{Rules, Slot, audit};

use crate::case;
use crate::volcano::{GANG_FIRST, config, job, nodes, queue};

fn departure(text: &str, rules: Rules, history: &[Observation]) -> Option<usize> {
    let manifests = Manifests::read(&[Source { name: "input".into(), text: text.into() }]).unwrap();
    audit(&manifests, rules, history).unwrap()
}

fn slot(workload: &str, index: u32) -> Slot {
    Slot { workload: workload.into(), role: "w".into(), index }
}

#[test]
fn a_write_that_is_missing_extra_or_early_is_not_allowed() {
    let teams =
        queue("red", "") + &job("red", 1, 2, 2) + &queue("blue", "") + &job("blue", 1, 1, 2);
    let cluster = config("reclaim", GANG_FIRST) + &nodes(1, 4) + &teams;
    let (red, blue) = ("default/red-job", "default/blue-job");
    let history = [
        Submitted(red.into()),
        Enqueued(red.into()),
        Created(slot(red, 0)),
        Created(slot(red, 1)),
        Bound(slot(red, 1), "host0".into()),
        Bound(slot(red, 0), "host0".into()),
        Rested,
        Submitted(blue.into()),
        Enqueued(blue.into()),
        Created(slot(blue, 0)),
        Evicted(slot(red, 1)),
        Gone(slot(red, 1)),
        Bound(slot(blue, 0), "host0".into()),
        Rested,
    ];
    let edited = |edit: &dyn Fn(&mut Vec<Observation>)| {
        let mut history = history.to_vec();
        edit(&mut history);
        departure(&cluster, Rules::Volcano1_15, &history)
    };
    assert_eq!(edited(&|_| ()), None);
    assert_eq!(edited(&|history| drop(history.drain(10..13))), Some(10));
    assert_eq!(edited(&|history| history.insert(11, Evicted(slot(red, 0)))), Some(11));
    assert_eq!(edited(&|history| history.swap(11, 12)), Some(11));
    // A history that is cut off need not come to rest.
    assert_eq!(edited(&|history| drop(history.splice(10.., [Ending]))), None);
}

#[test]
fn an_eviction_is_allowed_only_under_the_policy_that_makes_it() {
    let admitted =
        |name: &str| [Submitted(name.into()), Bound(slot(name, 0), "quota".into()), Rested];
    let claim = [
        Submitted("lab/a-hi".into()),
        Evicted(slot("lab/b-small", 0)),
        Evicted(slot("lab/b-large", 0)),
    ];
    let history = [admitted("lab/b-small"), admitted("lab/b-large"), claim].concat();
    assert_eq!(departure(&case("kueue-overshoot"), Rules::Kueue0_19, &history), None);
    assert_eq!(departure(&case("kueue-overshoot-control"), Rules::Kueue0_19, &history), Some(7));
}
