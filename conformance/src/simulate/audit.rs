//! Holding the engine to the model while the trace plays.
//!
//! The model's judge recounts everything at every event, which a long trace cannot afford. But
//! whether one action is safe depends only on the gangs that it names and on sums: what is taken
//! on its nodes and in each queue. So each action goes to a fresh judge that is shown those gangs,
//! and one stand-in pod for each sum. The sums are the store's, not the engine's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    Action, Event, Kind, Ledger, Membership, Node, NodeName, Object, Place, Pod, PodRef, Write,
};
use quiesce_model::{Judge, Property, Violation};

use super::store::Store;

/// No job asks for a domain, so `topology` could not fail and is not claimed.
const SAFETY: [Property; 5] = [
    Property::NoDeletedScheduled,
    Property::CacheConverges,
    Property::NodeCapacity,
    Property::QuotaLimit,
    Property::GangStart,
];
const POLICIES: [Property; 4] = [
    Property::EvictionJustified,
    Property::RoomHeld,
    Property::NoLostWakeup,
    Property::GuaranteeHonoured,
];

/// The node that stands for all which an action does not name. No real one can be called so.
const ELSEWHERE: &str = "(other nodes)";

pub(super) struct Audit {
    /// With `policies` it hears everything. Otherwise it knows only the queues, and is copied.
    judge: Judge,
    policies: bool,
    /// Some queue has a limit or a reservation, so what the queues take matters.
    has_quotas: bool,
    gpus: u64,
}

/// The places of an action, and every pod that it places or evicts.
pub(super) fn targets(action: &Action) -> (&[Place], Vec<&PodRef>) {
    let (places, evicted): (&[Place], Vec<&PodRef>) = match action {
        Action::Bind { places } | Action::Hold { places } => (places, Vec::new()),
        Action::Claim { places, victims, .. } => (places, victims.iter().map(|v| &v.pod).collect()),
        Action::Evict { pods, .. } => (&[], pods.iter().collect()),
        Action::Send { write: Write::Bind(place) } => (std::slice::from_ref(place), Vec::new()),
        Action::Send { write } => (&[], write.pod().into_iter().collect()),
        _ => (&[], Vec::new()),
    };
    (places, places.iter().map(|place| &place.pod).chain(evicted).collect())
}

/// What is judged.
pub(super) fn properties(policies: bool) -> BTreeSet<Property> {
    SAFETY.into_iter().chain(POLICIES.into_iter().filter(|_| policies)).collect()
}

impl Audit {
    pub fn new(store: &Store, policies: bool) -> Self {
        let mut judge = Judge::new(properties(policies));
        for kind in [Kind::Queue, Kind::Budget] {
            judge.observe_event(&store.list(kind));
        }
        let mut queues = store.cluster.queues.values();
        let has_quotas = queues.any(|queue| !queue.limit.is_empty() || !queue.reserved.is_empty());
        Self { judge, policies, has_quotas, gpus: store.cluster.gpus() }
    }

    /// Only the judge of the policies needs to be told.
    pub fn observe_event(&mut self, event: &Event) {
        self.judge.observe_event(event);
    }

    /// Judges an action that the store has not carried out yet.
    pub fn observe_action(&mut self, action: &Action, store: &Store) -> Result<(), Violation> {
        let (places, pods) = targets(action);
        match pods[..] {
            _ if self.policies => self.judge.observe_action(action),
            [] => Ok(()),
            _ => self.judge_for(places, &pods, store).observe_last(action),
        }
    }

    /// A judge that knows these pods' gangs, and everything else as sums.
    fn judge_for(&self, places: &[Place], pods: &[&PodRef], store: &Store) -> Judge {
        let cluster = store.cluster;
        let jobs: BTreeSet<usize> = pods.iter().filter_map(|pod| store.job_of(pod)).collect();
        let gangs = || jobs.iter().map(|job| &store.gangs[job]);

        let taken = |node| store.on_node.get(node).copied().unwrap_or_default();
        let known = places.iter().filter(|place| cluster.nodes.contains_key(&place.node));
        let mut on_node: BTreeMap<_, _> = known.map(|it| (&it.node, taken(&it.node))).collect();
        let queues = store.in_queue.iter().filter(|_| self.has_quotas);
        let mut in_queue: BTreeMap<_, _> = queues.map(|(name, gpus)| (name, *gpus)).collect();
        let mut pods = Vec::new();
        for gang in gangs() {
            for pod in &gang.pods {
                if let Some(node) = &pod.node {
                    let sums = [on_node.get_mut(node), in_queue.get_mut(&gang.group.queue)];
                    for sum in sums.into_iter().flatten() {
                        *sum -= store.size_of(pod);
                    }
                }
                pods.push(Object::Pod(pod.clone()));
            }
        }

        let mut stand_in = |membership, node: &NodeName, gpus| {
            let name = format!("({})", pods.len());
            pods.push(Object::Pod(Arc::new(Pod {
                name: name.as_str().into(),
                uid: name.as_str().into(),
                membership,
                requests: cluster.amount(gpus),
                node: Some(node.clone()),
                ..Pod::default()
            })));
        };
        let (mut nodes, mut elsewhere) = (Vec::new(), self.gpus);
        for (name, gpus) in on_node {
            stand_in(Membership::Foreign, name, gpus);
            nodes.push(Object::Node(cluster.nodes[name].clone()));
            // The judge takes foreign pods off the supply, but the queues' sums count these too.
            elsewhere = elsewhere + gpus - cluster.size_of(&cluster.nodes[name]);
        }
        let name = NodeName::new(ELSEWHERE);
        for (queue, gpus) in in_queue.into_iter().filter(|(_, gpus)| *gpus > 0) {
            let gang = queue.as_str().into();
            stand_in(Membership::Solo { gang, queue: queue.clone() }, &name, gpus);
        }
        let allocatable = cluster.amount(elsewhere);
        nodes.push(Object::Node(Arc::new(Node { name, allocatable, ..Node::default() })));

        let groups = gangs().map(|gang| Object::Group(gang.group.clone())).collect();
        let mut judge = self.judge.clone();
        for (kind, objects) in [(Kind::Node, nodes), (Kind::Group, groups), (Kind::Pod, pods)] {
            judge.observe_event(&Event::Listed { kind, objects });
        }
        judge
    }

    /// Judges a moment at which every event has been heard and the engine has nothing left to do.
    pub fn at_rest(&self) -> Result<(), Violation> {
        self.judge.at_rest()
    }
}

/// Compares the engine's ledger with a recount of the whole store.
pub(super) fn recount(ledger: &Ledger, store: &Store) -> Result<(), Violation> {
    let mut judge = Judge::new(BTreeSet::new());
    for kind in [Kind::Group, Kind::Pod] {
        judge.observe_event(&store.list(kind));
    }
    let truth = judge.recount();
    let part = match ledger {
        _ if ledger.pods != truth.pods => "which pods exist",
        _ if ledger.nodes != truth.nodes => "what is taken on the nodes",
        _ if ledger.queues != truth.queues => "what the queues take",
        _ => return Ok(()),
    };
    let because = format!("the engine's books and the store differ on {part}");
    Err(Violation { property: Property::CacheConverges, because })
}
