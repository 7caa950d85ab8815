//! Judging what is seen from outside a cluster.

use std::sync::Arc;

use quiesce_api::{Event, Key, Kind, Membership, Object, Pod};
use quiesce_conformance::{
    ClusterEntry, ClusterEvent, Declaration, History, Judgement, Observed, Staging, Verdict,
};
use quiesce_model::{Property, World};

use crate::schedulers::built_in;

/// A cluster with all objects of a built-in trace, in which the test plays the scheduler.
struct Cluster {
    history: History,
    pods: Vec<Pod>,
}

impl Cluster {
    fn of(trace: &str) -> Self {
        let mut trace = built_in(trace);
        trace.scenario.script.clear();
        let world = World::new(&trace.scenario).unwrap();
        let promises = [Property::GangWhole].into();
        let scheduler = Declaration { promises, ..Declaration::complete("test") };
        let history = History::new(scheduler, trace, Observed::Cluster(Vec::new()));
        let mut cluster = Self { history, pods: Vec::new() };
        for object in Kind::REQUIRED.iter().flat_map(|kind| world.list(*kind)) {
            if let Object::Pod(pod) = &object {
                cluster.pods.push(Pod::clone(pod));
            }
            cluster.saw(ClusterEvent::Change(Event::Seen { object }));
        }
        cluster.saw(ClusterEvent::Settled);
        cluster
    }

    fn saw(&mut self, event: ClusterEvent) -> &mut Self {
        let Observed::Cluster(entries) = &mut self.history.observed else { unreachable!() };
        entries.push(ClusterEntry { at_ms: 100 * entries.len() as u64, event });
        self
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut Pod)) -> Event {
        let pod = self.pods.iter_mut().find(|pod| pod.name.as_str() == name).unwrap();
        change(pod);
        Event::Seen { object: Object::Pod(Arc::new(pod.clone())) }
    }

    fn bind(&mut self, name: &str, node: &str) -> &mut Self {
        let bound = self.edit(name, |pod| pod.node = Some(node.into()));
        self.saw(ClusterEvent::Bind(bound))
    }

    /// The pod is evicted, exits and is re-created.
    fn evict(&mut self, name: &str) -> &mut Self {
        self.replace(name, ClusterEvent::Eviction)
    }

    fn replace(&mut self, name: &str, cause: fn(Event) -> ClusterEvent) -> &mut Self {
        let terminating = self.edit(name, |pod| pod.terminating = true);
        let mut old = None;
        let new = self.edit(name, |pod| {
            old = Some(pod.reference());
            (pod.uid, pod.node, pod.terminating) =
                (format!("{}+", pod.uid)[..].into(), None, false);
        });
        self.saw(cause(terminating))
            .saw(ClusterEvent::Change(Event::Gone { key: Key::Pod(old.unwrap()) }))
            .saw(ClusterEvent::Change(new))
    }

    fn judge(&self) -> Judgement {
        History::parse(&self.history.to_json()).unwrap().judge()
    }

    fn broken(&self) -> Option<Property> {
        self.judge().failure().map(|failure| failure.rule)
    }
}

#[test]
fn separate_binds_of_a_whole_gang_pass_and_the_invisible_is_not_judged() {
    let judgement = Cluster::of("topology-required").bind("a-0", "n3").bind("a-1", "n2").judge();
    assert_eq!(judgement.verdict, Ok(Verdict::Holds));
    assert!(judgement.not_judged.contains(&Property::NoDeletedScheduled));
    assert!(!judgement.not_judged.contains(&Property::GangWhole));
}

#[test]
fn each_visible_property_can_fail() {
    for (trace, binds, rule) in [
        ("pods-fill-nodes", &["n1", "n1", "n1"][..], Property::NodeCapacity),
        ("queue-limit", &["n1", "n1", "n1"], Property::QuotaLimit),
        ("topology-required", &["n1", "n2"], Property::Topology),
        ("gang-fits", &["n1", "n1", "n2"], Property::GangStart),
        ("gang-does-not-fit", &["n1"], Property::Progress),
        ("pods-fill-nodes", &[], Property::Progress),
    ] {
        let mut cluster = Cluster::of(trace);
        for (member, node) in binds.iter().enumerate() {
            cluster.bind(&format!("a-{member}"), node);
        }
        assert_eq!(cluster.broken(), Some(rule), "{trace}");
    }
    let mut remnant = Cluster::of("gang-remnant-released");
    let lost = ClusterEvent::Change(Event::Gone { key: Key::Node("n2".into()) });
    remnant.bind("a-0", "n1").bind("a-1", "n2").saw(lost).evict("a-1");
    assert_eq!(remnant.broken(), Some(Property::GangWhole));
}

#[test]
fn a_scheduler_is_not_blamed_for_a_change_that_it_may_not_have_seen() {
    let lost = || ClusterEvent::Change(Event::Gone { key: Key::Node("n1".into()) });
    assert_eq!(Cluster::of("pods-namesake").saw(lost()).bind("a-0", "n1").broken(), None);
    let told = Cluster::of("pods-namesake")
        .saw(lost())
        .saw(ClusterEvent::Settled)
        .bind("a-0", "n1")
        .broken();
    assert_eq!(told, Some(Property::NodeCapacity));
}

#[test]
fn a_limit_binds_a_gang_that_came_after_the_last_rest() {
    let mut cluster = Cluster::of("queue-limit");
    let Observed::Cluster(entries) = &mut cluster.history.observed else { unreachable!() };
    let is_of_gang = |entry: &ClusterEntry| {
        let ClusterEvent::Change(Event::Seen { object }) = &entry.event else { return false };
        matches!(object, Object::Group(_) | Object::Pod(_))
    };
    entries.sort_by_key(is_of_gang);
    cluster.bind("a-0", "n1").bind("a-1", "n1").bind("a-2", "n1");
    assert_eq!(cluster.broken(), Some(Property::QuotaLimit));
}

#[test]
fn a_gang_of_the_same_name_in_another_namespace_is_counted_apart() {
    let mut cluster = Cluster::of("queue-limit");
    let gangs = &mut cluster.history.trace.scenario.gangs;
    gangs.push(gangs[0].clone());
    gangs[1].name = "team/a".into();
    let theirs = cluster.edit("a-2", |pod| {
        (pod.membership, pod.node) =
            (Membership::Group { gang: "team/a".into() }, Some("n1".into()));
    });
    cluster.saw(ClusterEvent::Change(theirs)).bind("a-0", "n1");
    assert_eq!(cluster.broken(), Some(Property::Progress));
    assert_eq!(cluster.bind("a-1", "n1").broken(), None);
}

#[test]
fn a_bind_may_race_with_the_replacement_of_a_foreign_pod() {
    let broken = |is_told: bool| {
        let mut cluster = Cluster::of("preempt-foreign");
        cluster.replace("theirs-0", ClusterEvent::Change);
        let back = cluster.edit("theirs-0", |pod| pod.node = Some("n1".into()));
        cluster.saw(ClusterEvent::Change(back));
        if is_told {
            cluster.saw(ClusterEvent::Settled);
        }
        cluster.bind("first-0", "n1").broken()
    };
    assert_eq!((broken(false), broken(true)), (None, Some(Property::NodeCapacity)));
}

#[test]
fn the_first_evictions_after_a_rest_are_held_to_what_any_policy_permits() {
    let is_forbidden = |trace, victims: &[&str], meanwhile: Option<Event>| {
        let mut cluster = Cluster::of(trace);
        if let Some(event) = meanwhile {
            cluster.saw(ClusterEvent::Change(event));
        }
        for victim in victims {
            cluster.evict(victim);
        }
        cluster.broken() == Some(Property::EvictionPermitted)
    };
    let kept = ["kept-0", "kept-1", "kept-2"];
    assert!(is_forbidden("preempt-foreign", &["theirs-0"], None));
    assert!(is_forbidden("reclaim-stops-at-guarantee", &kept, None));
    assert!(!is_forbidden("reclaim-stops-at-guarantee", &kept[..2], None));
    assert!(!is_forbidden("preempt-lower", &["low-0"], None));

    let unseen = Event::Gone { key: Key::Queue("owner".into()) };
    assert!(!is_forbidden("reclaim-stops-at-guarantee", &kept, Some(unseen)));

    let mut staged = Cluster::of("preempt-foreign");
    staged.history.trace.cluster = Some(Staging::default());
    let judgement = staged.evict("theirs-0").bind("first-0", "n1").judge();
    assert_eq!(judgement.verdict, Ok(Verdict::Holds));
    assert!(judgement.not_judged.contains(&Property::EvictionPermitted));
}

#[test]
fn a_loop_fails_with_its_count_once_it_has_been_seen_often_enough() {
    let mut cluster = Cluster::of("preempt-lower");
    cluster.history.cut_short = Some("time is up".into());
    for _ in 0..10 {
        if cluster.broken().is_some() {
            break;
        }
        assert_eq!(
            cluster.judge().verdict,
            Ok(Verdict::Inconclusive { because: "time is up".into() })
        );
        cluster.bind("low-0", "n1").evict("low-0").bind("high-0", "n1").evict("high-0");
    }
    let judgement = cluster.judge();
    let failure = judgement.failure().expect("the loop is found");
    let cycle = failure.cycle.unwrap();
    assert_eq!((failure.rule, cycle.count), (Property::NoLivelock, 8));
    assert_eq!(failure.steps[cycle.from - 1..].concat().matches("evicts").count(), 2);

    cluster.history.cut_short = None;
    assert_eq!(cluster.bind("high-0", "n1").judge().verdict, Ok(Verdict::Holds));
}
