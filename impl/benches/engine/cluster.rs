//! A synthetic cluster, and an engine that knows it.

use std::hash::BuildHasher;
use std::sync::Arc;

use quiesce_api::{
    Action, Event, GangId, Group, Key, Kind, Membership, Node, NodeName, Object, Pod, PodName,
    Quantity, Queue, QueueName, ResourceName, Resources, Scheduler, Timestamp, Uid,
};
use quiesce_scheduler::Engine;

pub const PODS_PER_NODE: usize = 30;
pub const PODS_PER_GANG: usize = 100;
const GANGS_PER_QUEUE: usize = 15;
/// What a queue is guaranteed. The rest of the cluster is guaranteed to [`LENDER`].
const GANGS_GUARANTEED: usize = 12;
const NODES_PER_BLOCK: usize = 125;
pub const BLOCK: &str = "example.com/block";
pub const LENDER: &str = "lender";

/// What so many pods ask for.
pub fn room_for(pods: usize) -> Resources {
    let each =
        [(ResourceName::CPU, 1000), (ResourceName::MEMORY, 4 << 30), (ResourceName::PODS, 1)];
    each.into_iter().map(|(name, amount)| (name, Quantity(amount * pods as u128))).collect()
}

/// As long and as unordered as a real one.
fn uid(name: &str) -> Uid {
    let bits = foldhash::quality::FixedState::default().hash_one(name);
    Uid::new(format!("{bits:016x}-{:019}", bits >> 1))
}

fn node_name(at: usize) -> NodeName {
    NodeName::new(format!("node-{at:05}"))
}

pub fn queue_name(at: usize) -> QueueName {
    QueueName::new(format!("queue-{at:04}"))
}

pub fn seen(pod: &Arc<Pod>) -> Event {
    Event::Seen { object: Object::Pod(pod.clone()) }
}

pub fn gone(pod: &Arc<Pod>) -> Event {
    Event::Gone { key: Key::Pod(pod.reference()) }
}

pub struct Gang {
    group: Arc<Group>,
    pub pods: Vec<Arc<Pod>>,
}

impl Gang {
    /// Gangs with higher numbers are younger.
    pub fn new(
        number: usize,
        queue: QueueName,
        size: usize,
        edit: impl Fn(usize, &mut Pod),
    ) -> Self {
        let (name, created) = (format!("job-{number}"), Timestamp(number as i64));
        let gang = GangId::within("bench", &name);
        let constraints = Arc::default();
        let pod = |index: usize| {
            let name = format!("{name}-worker-{index}");
            let mut pod = Pod {
                uid: uid(&name),
                name: PodName::within("bench", &name),
                created,
                membership: Membership::Group { gang: gang.clone() },
                index: Some(index as u32),
                requests: room_for(1),
                constraints: Arc::clone(&constraints),
                ..Pod::default()
            };
            edit(index, &mut pod);
            Arc::new(pod)
        };
        let pods = (0..size).map(pod).collect();
        let (uid, min, min_resources) = (uid(&name), size as u32, room_for(size));
        let group =
            Group { name: gang, uid, created, queue, min, min_resources, ..Group::default() };
        Self { group: Arc::new(group), pods }
    }

    pub fn arrival(&self) -> Vec<Event> {
        let group = Event::Seen { object: Object::Group(self.group.clone()) };
        [group].into_iter().chain(self.pods.iter().map(seen)).collect()
    }

    pub fn departure(&self) -> Vec<Event> {
        let group = Event::Gone { key: Key::Group(self.group.name.clone()) };
        self.pods.iter().map(gone).chain([group]).collect()
    }
}

pub struct Cluster {
    engine: Engine,
    pub nodes: Vec<Arc<Node>>,
    pub queues: usize,
    pub running: Vec<Gang>,
    /// How many gangs there have been.
    gangs: usize,
}

impl Cluster {
    /// Every node runs 30 pods, and has room for `slots`.
    pub fn new(nodes: usize, slots: usize) -> Self {
        let gangs = nodes * PODS_PER_NODE / PODS_PER_GANG;
        let queues = gangs / GANGS_PER_QUEUE;
        let running = (0..gangs).map(|number| {
            Gang::new(number, queue_name(number % queues), PODS_PER_GANG, |index, pod| {
                pod.node = Some(node_name((number * PODS_PER_GANG + index) / PODS_PER_NODE));
            })
        });
        let mut cluster = Self {
            engine: Engine::default(),
            nodes: Vec::new(),
            queues,
            running: running.collect(),
            gangs,
        };

        let queue = |name, gangs| {
            let guaranteed = room_for(gangs * PODS_PER_GANG);
            Object::Queue(Arc::new(Queue { name, guaranteed, ..Queue::default() }))
        };
        let lender = queue(LENDER.into(), gangs - queues * GANGS_GUARANTEED);
        let queues = (0..queues).map(|at| queue(queue_name(at), GANGS_GUARANTEED)).chain([lender]);
        let groups = cluster.running.iter().map(|gang| Object::Group(gang.group.clone()));
        let pods = cluster.running.iter().flat_map(|gang| &gang.pods).cloned().map(Object::Pod);
        let lists = [
            (Kind::Queue, queues.collect()),
            (Kind::Group, groups.collect()),
            (Kind::Pod, pods.collect()),
            (Kind::Budget, Vec::new()),
        ];
        cluster.step(&lists.map(|(kind, objects)| Event::Listed { kind, objects }));
        cluster.resize(nodes, slots);
        cluster
    }

    /// Gives every node room for so many pods.
    pub fn resize(&mut self, nodes: usize, slots: usize) {
        let node = |at| Node {
            name: node_name(at),
            allocatable: room_for(slots),
            labels: [(BLOCK.into(), format!("block-{}", at / NODES_PER_BLOCK).into())].into(),
            ..Node::default()
        };
        self.nodes = (0..nodes).map(node).map(Arc::new).collect();
        let objects = self.nodes.iter().cloned().map(Object::Node).collect();
        self.step(&[Event::Listed { kind: Kind::Node, objects }]);
    }

    /// A pending gang that is younger than all others.
    pub fn newcomer(&mut self, queue: QueueName, size: usize, domain: Option<&str>) -> Gang {
        self.gangs += 1;
        Gang::new(self.gangs, queue, size, |_, pod| pod.topology.required = domain.map(Into::into))
    }

    pub fn step(&mut self, events: &[Event]) -> Vec<Action> {
        for event in events {
            self.engine.handle(event);
        }
        self.engine.poll()
    }
}
