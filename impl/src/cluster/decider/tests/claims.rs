//! Claims reach a successor through the record, so their nominations can wait.

use std::time::{Duration, Instant, SystemTime};

use quiesce_api::{PodRef, Write};
use serde_json::Value;

use crate::cluster::Options;
use crate::cluster::decider::{Decider, Input, Now, Output};
use crate::cluster::fake_store::{NODES, Store, member};
use crate::cluster::leader::Revision;
use crate::cluster::watch::Resource;
use crate::cluster::write::{Job, Reply};

fn leader(store: &Store, record: &str, now: Now) -> Decider {
    let mut leader = Decider::new(Options::default(), record, now);
    for resource in Resource::ALL {
        leader.handle(Input::Watched(resource, store.list(resource)), now);
    }
    leader
}

fn settle(leader: &mut Decider, now: Now) -> Vec<Output> {
    let mut outputs = leader.poll(now);
    while leader.has_work() {
        outputs.extend(leader.poll(now));
    }
    outputs
}

/// A gang has claimed room in a full cluster, and its evictions wait only for this record.
fn claim() -> (Store, Decider, Revision, Now) {
    let mut store = Store::default();
    for at in 0..NODES {
        let mut pod = member(&format!("low{}", at / 2), at % 2, 0);
        pod["spec"]["nodeName"] = format!("n{at}").into();
        store.create(pod, 0);
    }
    for index in 0..2 {
        store.create(member("high", index, 10), 0);
    }
    let wall = SystemTime::UNIX_EPOCH + Duration::from_secs(3600);
    let now = Now { monotonic: Instant::now(), wall };
    let (mut leader, mut record) = (leader(&store, "", now), None);
    for output in settle(&mut leader, now) {
        match output {
            Output::Record(revision) => record = Some(revision),
            Output::Job(_, Job::DryRunEviction(batch, _)) => {
                let passed = Reply::DryRunEviction(batch, quiesce_api::Outcome::Done);
                leader.handle(Input::Replied(passed), now);
            }
            Output::Job(..) => panic!("something is sent before the record is kept"),
            _ => {}
        }
    }
    (store, leader, record.unwrap(), now)
}

/// Each nomination as nothing, and each eviction as its victim.
fn sent(outputs: Vec<Output>) -> Vec<Option<PodRef>> {
    let job = |output| match output {
        Output::Job(_, Job::Nominate(_)) => Some(None),
        Output::Job(_, Job::Write(Write::Evict { pod }, _)) => Some(Some(pod)),
        _ => None,
    };
    outputs.into_iter().filter_map(job).collect()
}

#[test]
fn nominations_wait_for_a_lull_only_if_the_record_is_kept() {
    for (is_kept, at_once, later) in [(true, 0, 2), (false, 2, 0)] {
        let (_, mut leader, Revision { number, .. }, mut now) = claim();
        leader.handle(Input::Recorded { number, is_kept }, now);
        let first = sent(settle(&mut leader, now));
        assert_eq!(first.iter().position(Option::is_some), Some(at_once));
        assert_eq!(first.len(), at_once + 2);
        now.monotonic += Duration::from_secs(1);
        assert_eq!(sent(settle(&mut leader, now)), vec![None; later]);
    }
}

#[test]
fn a_successor_restores_the_claims_in_the_record() {
    let (mut store, mut first, Revision { number, text }, now) = claim();
    first.handle(Input::Recorded { number, is_kept: true }, now);
    for victim in sent(settle(&mut first, now)).into_iter().flatten() {
        store.terminate(&victim);
    }
    let restored = |record: &str| {
        let mut successor = leader(&store, record, now);
        assert!(sent(settle(&mut successor, now)).iter().all(Option::is_none));
        successor.engine.claimed()
    };
    let mut claimed = first.engine.claimed();
    assert_eq!(restored(&text), claimed);

    // Deciding afresh would give the same, so the members change places.
    let mut record: Value = serde_json::from_str(&text).unwrap();
    let [one, other] = &mut claimed[..] else { panic!("{claimed:?}") };
    std::mem::swap(&mut one.node, &mut other.node);
    for place in &claimed {
        record["claims"][place.node.as_str()][0] = place.pod.uid.as_str().into();
    }
    assert_eq!(restored(&record.to_string()), claimed);
}
