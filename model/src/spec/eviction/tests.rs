use std::sync::Arc;

use quiesce_api::{
    Budget, Event, GangId, Key, Kind, Membership, Node, NodeName, Object, Pod, PodName, Quantity,
    QueueName, ResourceName, Resources, Uid,
};

use super::*;
use crate::spec::property::actions::Scope;

fn cpus(count: u128) -> Resources {
    [(ResourceName::CPU, Quantity(count))].into_iter().collect()
}

fn pod(name: &str, membership: &Membership) -> Pod {
    let (name, uid, membership) = (PodName::new(name), Uid::new(name), membership.clone());
    Pod { name, uid, membership, requests: cpus(1), ..Pod::default() }
}

fn bound(pod: Pod) -> Pod {
    Pod { node: Some(NodeName::new("node")), ..pod }
}

fn seen(pod: &Pod) -> Event {
    Event::Seen { object: Object::Pod(Arc::new(pod.clone())) }
}

fn node(count: u128) -> Event {
    let node = Node { name: NodeName::new("node"), allocatable: cpus(count), ..Node::default() };
    Event::Seen { object: Object::Node(Arc::new(node)) }
}

fn cache(events: impl IntoIterator<Item = Event>) -> Cache {
    let lists = Kind::REQUIRED.iter().map(|&kind| Event::Listed { kind, objects: Vec::new() });
    let mut cache = Cache::default();
    lists.chain(events).for_each(|event| cache.handle(&event));
    cache
}

fn claim(pod: &Pod, victims: &[&Pod], displaced: &[&Pod]) -> Action {
    let victim = |pod: &&Pod| Victim { pod: pod.reference(), rule: Rule::Preemption };
    Action::Claim {
        places: vec![Place { pod: pod.reference(), node: NodeName::new("node") }],
        victims: victims.iter().map(victim).collect(),
        displaced: displaced.iter().map(|pod| pod.reference()).collect(),
    }
}

fn broken(cache: &Cache, action: &Action) -> Vec<Clause> {
    cache.breaches(action, Scope::All).iter().map(|breach| breach.clause).collect()
}

#[test]
fn a_stranded_gang_may_not_evict_itself() {
    let gang = Membership::Labelled { gang: GangId::new("g"), queue: QueueName::DEFAULT, min: 2 };
    let (stays, lost, new) = (bound(pod("a", &gang)), bound(pod("b", &gang)), pod("c", &gang));
    let gone = Event::Gone { key: Key::Pod(lost.reference()) };
    let cache = cache([seen(&stays), seen(&lost), gone, seen(&new), node(1)]);
    assert_eq!(cache.stranded(), [GangId::new("g")]);
    let broken = broken(&cache, &claim(&new, &[&stays], &[&new]));
    assert_eq!(broken, [Clause::Standing, Clause::Priority]);
}

#[test]
fn a_solo_member_evicts_by_its_own_policy_and_not_by_that_of_its_like() {
    let solo = |gang| Membership::Solo { gang: GangId::new(gang), queue: QueueName::DEFAULT };
    let member = |name, never_evicts| Pod { priority: 1, never_evicts, ..pod(name, &solo("high")) };
    let victim = bound(pod("victim", &solo("low")));
    for (never_evicts, expected) in [(true, vec![Clause::MayEvict]), (false, Vec::new())] {
        let (newcomer, like) = (member("a", never_evicts), member("b", !never_evicts));
        let cache = cache([node(2), seen(&victim), seen(&newcomer), seen(&like)]);
        let cache = cache.after(&claim(&like, &[], &[]));
        assert_eq!(broken(&cache, &claim(&newcomer, &[&victim], &[])), expected);
    }
}

#[test]
fn failed_starts_that_are_released_together_share_their_budget() {
    let gang =
        |id| Membership::Labelled { gang: GangId::new(id), queue: QueueName::DEFAULT, min: 2 };
    let pods = [pod("a", &gang("g")), pod("b", &gang("h"))];
    let budget = Object::Budget(Arc::new(Budget { allowed: 1, ..Budget::default() }));
    let mut cache =
        cache([node(2), seen(&pods[0]), seen(&pods[1]), Event::Seen { object: budget }]);
    let places = pods.iter().map(|pod| Place { pod: pod.reference(), node: NodeName::new("node") });
    cache.apply(&Action::Bind { places: places.collect() });
    let release = |pods: &[Pod]| Action::Evict {
        pods: pods.iter().map(Pod::reference).collect(),
        claimant: None,
    };
    assert_eq!(broken(&cache, &release(&pods[..1])), []);
    assert_eq!(broken(&cache, &release(&pods)), [Clause::Budget]);
}
