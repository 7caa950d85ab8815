//! Seeded clusters that are nearly full, with gangs in every phase.
//!
//! They have no hold, nominee, required domain, gate or refusal, since Lean has none of those.

use std::sync::Arc;

use quiesce_api::{
    Action, Constraints, Event, GangId, Group, Key, Kind, Labels, Membership, Node, NodeName,
    Object, POOL_LABELS, Phase, Place, Pod, PodName, Pool, Quantity, Queue, QueueName,
    ResourceName, Resources, RoleName, Selector, Timestamp, Uid,
};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::encoding::{RESOURCES, ROLES};
use super::traits;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::Horizon;

/// Lean tries every seating of a gang's members.
const MOST_MEMBERS: u32 = 5;

/// Up to `most` of each resource, each named with the probability `named`.
fn amounts(rng: &mut ChaCha8Rng, named: f64, most: u128) -> Resources {
    let mut amounts = Resources::NONE;
    for name in &RESOURCES {
        if rng.random_bool(named) {
            amounts.set(name, Quantity(rng.random_range(0..=most)));
        }
    }
    amounts
}

fn requests(rng: &mut ChaCha8Rng) -> Resources {
    let mut requests: Resources = [&amounts(rng, 0.4, 3)].into_iter().sum();
    if rng.random_bool(0.9) {
        requests.set(&ResourceName::CPU, Quantity(rng.random_range(1..=2)));
    }
    requests
}

fn queue_name(number: u32) -> QueueName {
    if number == 0 { QueueName::DEFAULT } else { QueueName::new(format!("q{number}")) }
}

fn pool(rng: &mut ChaCha8Rng, pools: u32) -> Pool {
    Pool::new(format!("p{}", rng.random_range(0..pools)))
}

/// Gives some of the queues guarantees and limits in two of the three pools.
fn name_pools(rng: &mut ChaCha8Rng, queues: &mut [Queue]) {
    for queue in queues {
        for (amounts, likely) in [(&mut queue.guaranteed, 0.6), (&mut queue.limit, 0.15)] {
            for _ in 0..2 {
                if rng.random_bool(likely) {
                    let resource = &RESOURCES[usize::from(rng.random_bool(0.3))];
                    amounts
                        .set(&resource.in_pool(&pool(rng, 2)), Quantity(rng.random_range(0..=5)));
                }
            }
        }
    }
}

fn queues(rng: &mut ChaCha8Rng) -> Vec<Queue> {
    let (first, count) = (rng.random_range(0..=1), rng.random_range(0..=6));
    let (nests, limits) = (rng.random_bool(0.5), rng.random_bool(0.3));
    let queue = |number| {
        let parent = match rng.random_range(0..60) {
            // It may be missing, or close a cycle.
            0 => Some(rng.random_range(0..8)),
            1..45 if nests && number > first => Some(rng.random_range(first..number)),
            _ => None,
        };
        Queue {
            name: queue_name(number),
            parent: parent.map(queue_name),
            weight: rng.random_range(0..=3),
            reserved: amounts(rng, if limits { 0.15 } else { 0.0 }, 3),
            guaranteed: amounts(rng, 0.5, 6),
            limit: amounts(rng, if limits { 0.3 } else { 0.0 }, 9),
            reclaimable: rng.random_bool(0.9),
            closed: rng.random_bool(0.03),
            ..Queue::default()
        }
    };
    (first..first + count).map(queue).collect()
}

fn node_name(rng: &mut ChaCha8Rng, nodes: u32) -> NodeName {
    NodeName::new(format!("n{}", rng.random_range(0..nodes)))
}

fn label() -> Labels {
    Labels::from([("pool".into(), "fast".into())])
}

/// Adds the pods of one gang, all of them pending, and its group if it has one.
fn add_gang(rng: &mut ChaCha8Rng, gang: GangId, queue: QueueName, objects: &mut Objects) {
    let size = rng.random_range(1..=MOST_MEMBERS).min(rng.random_range(2..=MOST_MEMBERS));
    let (min, created) = (rng.random_range(1..=size), Timestamp(rng.random_range(0..3)));
    let membership = match rng.random_range(0..5) {
        0 => Membership::Solo { gang, queue },
        1 => Membership::Labelled { gang, queue, min },
        _ => {
            let roles = if rng.random_bool(0.3) { ROLES.as_slice() } else { &[] };
            objects.groups.push(Group {
                name: gang.clone(),
                created,
                queue,
                priority: rng.random_bool(0.5).then(|| rng.random_range(-1..=1)),
                min,
                role_min: roles
                    .iter()
                    .map(|it| (RoleName::new(it), rng.random_range(0..=2)))
                    .collect(),
                min_resources: [&amounts(rng, 0.1, 6)].into_iter().sum(),
                ..Group::default()
            });
            Membership::Group { gang }
        }
    };
    let selects = rng.random_bool(0.05);
    let node_selector = if selects { Selector::having(&label()) } else { Selector::default() };
    let constraints = Arc::new(Constraints { node_selector, ..Constraints::default() });
    let mut pod = Pod { membership, constraints, ..Pod::default() };
    let namespace = traits::namespace(rng);
    for member in 0..size {
        if member == 0 || rng.random_bool(0.25) {
            pod.requests = requests(rng);
            traits::give(rng, &mut pod, objects.excludes);
            pod.role = RoleName::new(ROLES[rng.random_range(0..ROLES.len())]);
            (pod.priority, pod.precedence) = (rng.random_range(-1..=1), rng.random_range(0..=1));
        }
        let number = objects.pods.len();
        objects.pods.push(Pod {
            name: PodName::new(format!("{namespace}/p{number}")),
            uid: Uid::new(number.to_string()),
            created: Timestamp(created.0 + rng.random_range(0..2)),
            never_evicts: rng.random_bool(0.02),
            protected: rng.random_bool(0.02),
            ..pod.clone()
        });
    }
}

#[derive(Default)]
struct Objects {
    groups: Vec<Group>,
    pods: Vec<Pod>,
    /// How likely a kind of member is to have ports, and how likely anti-affinity.
    excludes: f64,
}

fn list<T>(cache: &mut Cache, kind: Kind, object: fn(Arc<T>) -> Object, all: Vec<T>) {
    let objects = all.into_iter().map(|it| object(Arc::new(it))).collect();
    cache.handle(&Event::Listed { kind, objects });
}

/// Lets something happen to a pod. One that `must_not_succeed` keeps its gang known.
fn disturb(cache: &mut Cache, rng: &mut ChaCha8Rng, pod: Pod, nodes: u32, must_not_succeed: bool) {
    let seen = |pod| Event::Seen { object: Object::Pod(Arc::new(pod)) };
    let gone = Event::Gone { key: Key::Pod(pod.reference()) };
    let places = vec![Place { pod: pod.reference(), node: node_name(rng, nodes) }];
    match (rng.random_range(0..50), pod.node.is_some()) {
        (0, _) => cache.handle(&gone),
        (1, true) => cache.handle(&seen(Pod { terminating: true, stuck: rng.random(), ..pod })),
        (2, true) => cache.apply(&Action::Evict { pods: vec![pod.reference()], claimant: None }),
        (3 | 4, true) if !must_not_succeed => {
            cache.handle(&seen(Pod { phase: Phase::Succeeded, ..pod }));
            if rng.random() {
                cache.handle(&gone);
            }
        }
        (1 | 2, false) => cache.apply(&Action::Bind { places }),
        _ => {}
    }
}

pub(super) fn sample(rng: &mut ChaCha8Rng) -> Cache {
    let (mut queues, nodes) = (queues(rng), rng.random_range(1..=3));
    if rng.random_bool(0.3) {
        name_pools(rng, &mut queues);
    }
    let is_leaf = |it: &&Queue| queues.iter().all(|other| other.parent.as_ref() != Some(&it.name));
    let leaves: Vec<_> = queues.iter().filter(is_leaf).collect();
    let excludes = if rng.random_bool(0.4) { 0.25 } else { 0.0 };
    let mut objects = Objects { excludes, ..Objects::default() };
    let (mut firsts, mut claimants) = (Vec::new(), Vec::new());
    for number in 0..rng.random_range(2..=6) {
        let leaf = leaves.choose(rng).filter(|_| rng.random_bool(0.95));
        let queue = leaf.map_or_else(|| queue_name(rng.random_range(0..8)), |it| it.name.clone());
        let first = objects.pods.len();
        firsts.push(first);
        add_gang(rng, GangId::new(format!("g{number}")), queue, &mut objects);
        let bound = [0.0, 0.0, 0.5, 0.9, 1.0, 1.0][rng.random_range(0..6)];
        let claims = rng.random_bool(0.2);
        for pod in &mut objects.pods[first..] {
            let node = node_name(rng, nodes);
            if rng.random_bool(bound) {
                pod.node = Some(node);
            } else if claims && rng.random_bool(0.8) {
                claimants.push(Place { pod: pod.reference(), node });
            }
        }
    }
    let mut pods = objects.pods.clone();
    if rng.random_bool(0.2) {
        let (requests, node) = (requests(rng), Some(node_name(rng, nodes)));
        let name = PodName::new(format!("{}/foreign", traits::namespace(rng)));
        let uid = Uid::new(pods.len().to_string());
        let mut foreign = Pod { name, uid, requests, node, ..Pod::default() };
        traits::give(rng, &mut foreign, excludes);
        pods.push(foreign);
    }

    let mut cache = Cache::default();
    list(&mut cache, Kind::Queue, Object::Queue, queues);
    list(&mut cache, Kind::Group, Object::Group, objects.groups.clone());
    list(&mut cache, Kind::Budget, Object::Budget, traits::budgets(rng, &pods));
    list(&mut cache, Kind::Pod, Object::Pod, pods);
    cache.apply(&Action::Claim { places: claimants, victims: Vec::new(), displaced: Vec::new() });
    for (number, pod) in objects.pods.into_iter().enumerate() {
        disturb(&mut cache, rng, pod, nodes, firsts.contains(&number));
    }
    for group in objects.groups {
        if rng.random_bool(0.05) {
            let raised = Group { min: group.min + 1, ..group };
            cache.handle(&Event::Seen { object: Object::Group(Arc::new(raised)) });
        }
    }

    let load = cache.load(if rng.random_bool(0.8) { Horizon::Later } else { Horizon::Now });
    let node = |number| {
        let name = NodeName::new(format!("n{number}"));
        let (free, mut labels) = (amounts(rng, 0.6, 3), traits::domains(rng, &name));
        if rng.random() {
            labels.extend(label());
        }
        if rng.random_bool(0.9) {
            labels.insert(POOL_LABELS[0].into(), pool(rng, 3).as_str().into());
        }
        Node {
            allocatable: load.taken.get(&name).into_iter().chain([&free]).sum(),
            name,
            labels,
            cordoned: rng.random_bool(0.03),
            ..Node::default()
        }
    };
    list(&mut cache, Kind::Node, Object::Node, (0..nodes).map(node).collect());
    cache
}
