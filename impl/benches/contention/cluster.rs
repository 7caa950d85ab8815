//! Objects for contended clusters, and an engine that knows them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::{
    Action, Event, GangId, Key, Kind, Membership, Node, NodeName, Object, Pod, PodName, Quantity,
    Queue, Resources, Scheduler, Timestamp, Uid,
};
use quiesce_scheduler::Engine;

pub const HOST: &str = "kubernetes.io/hostname";
pub const GPU: &str = "nvidia.com/gpu";

pub fn amounts(amounts: &[(&str, usize)]) -> Resources {
    amounts.iter().map(|(name, amount)| ((*name).into(), Quantity(*amount as u128))).collect()
}

pub fn node_name(at: usize) -> NodeName {
    NodeName::new(format!("node-{at:05}"))
}

pub fn queue(name: &str, guaranteed: Resources) -> Queue {
    Queue { name: name.into(), guaranteed, ..Queue::default() }
}

/// A job of one pod. Those with higher numbers are younger.
pub fn job(queue: &str, number: usize, requests: &Resources) -> Pod {
    let name = format!("{queue}-job-{number}");
    Pod {
        name: PodName::within("bench", &name),
        uid: Uid::new(format!("{:032x}-{name}", number.reverse_bits())),
        created: Timestamp(number as i64),
        membership: Membership::Solo { gang: GangId::within("bench", &name), queue: queue.into() },
        requests: requests.clone(),
        ..Pod::default()
    }
}

pub fn running(pod: Pod, node: usize) -> Pod {
    Pod { node: Some(node_name(node)), started: Some(pod.created), ..pod }
}

pub fn seen(pod: Pod) -> Event {
    Event::Seen { object: Object::Pod(Arc::new(pod)) }
}

pub fn gone(pod: &Pod) -> Event {
    Event::Gone { key: Key::Pod(pod.reference()) }
}

/// An engine at rest in a cluster of equal nodes. It knows the time, as under `quiesce run`.
pub fn engine(nodes: usize, allocatable: &Resources, queues: Vec<Queue>, pods: Vec<Pod>) -> Engine {
    let node = |at| {
        let (name, allocatable) = (node_name(at), allocatable.clone());
        let labels = [(HOST.into(), name.as_str().into())].into();
        Object::Node(Arc::new(Node { name, allocatable, labels, ..Node::default() }))
    };
    let lists = [
        (Kind::Node, (0..nodes).map(node).collect()),
        (Kind::Queue, queues.into_iter().map(Arc::new).map(Object::Queue).collect()),
        (Kind::Pod, pods.into_iter().map(Arc::new).map(Object::Pod).collect()),
        (Kind::Group, Vec::new()),
        (Kind::Budget, Vec::new()),
    ];
    let mut engine = Engine::default();
    engine.handle(&Event::Time { now: Timestamp(1 << 30) });
    step(&mut engine, &lists.map(|(kind, objects)| Event::Listed { kind, objects }));
    engine
}

/// What an engine did about some events.
#[derive(Default)]
pub struct Step {
    pub elapsed: Duration,
    pub longest_poll: Duration,
    pub bound: usize,
    pub claimed: usize,
    pub victims: Vec<Uid>,
}

impl Step {
    pub fn and(mut self, other: Self) -> Self {
        self.elapsed += other.elapsed;
        self.longest_poll = self.longest_poll.max(other.longest_poll);
        self.bound += other.bound;
        self.claimed += other.claimed;
        self.victims.extend(other.victims);
        self
    }
}

pub fn step(engine: &mut Engine, events: &[Event]) -> Step {
    let (start, mut step) = (Instant::now(), Step::default());
    for event in events {
        engine.handle(event);
    }
    while engine.has_work() {
        let poll = Instant::now();
        let actions = engine.poll_within_budget();
        step.longest_poll = step.longest_poll.max(poll.elapsed());
        for action in actions {
            match action {
                Action::Bind { places } => step.bound += places.len(),
                Action::Claim { places, victims, .. } => {
                    step.claimed += places.len();
                    step.victims.extend(victims.into_iter().map(|victim| victim.pod.uid));
                }
                _ => {}
            }
        }
    }
    Step { elapsed: start.elapsed(), ..step }
}
