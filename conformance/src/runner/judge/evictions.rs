//! `eviction-permitted` on a cluster, where an eviction names no claimant and lands at any time.
//!
//! What the scheduler knew is certain only after a rest, and for as long as gangs merely arrive. So
//! the evictions that come first after each rest are judged, as one decision, and no others.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Event, GangId, Key, NodeName, Object, Pod};
use quiesce_model::{IndexedJudge, Property, Violation};

use super::progress::Pods;
use crate::trace::ClusterEvent;

pub(super) struct Evictions {
    is_judged: bool,
    /// The store at the last rest, and all that has happened since.
    store: IndexedJudge,
    unsettled: Vec<Event>,
    /// Their pods may be deleted by a controller, which looks like an eviction.
    lost_nodes: BTreeSet<NodeName>,
    decision: Option<Decision>,
}

/// The first evictions since a rest.
#[derive(Default)]
struct Decision {
    /// What the scheduler may know besides the store at that rest.
    arrivals: Vec<Event>,
    victims: Vec<Arc<Pod>>,
    /// Their gangs. All foreign pods count as one.
    gangs: BTreeSet<Option<GangId>>,
    /// How many victims there were when something else first happened. Later ones of the same gangs
    /// may belong to this decision or to another.
    certain: Option<usize>,
}

impl Evictions {
    pub fn new(judged: &BTreeSet<Property>) -> Self {
        Self {
            is_judged: judged.contains(&Property::EvictionPermitted),
            store: IndexedJudge::new(),
            unsettled: Vec::new(),
            lost_nodes: BTreeSet::new(),
            decision: None,
        }
    }

    /// Takes in an entry about `pod`, which `pods` has taken in already.
    pub fn handle(&mut self, entry: &ClusterEvent, pod: Option<&Arc<Pod>>, pods: &Pods) {
        let (ClusterEvent::Change(event)
        | ClusterEvent::Bind(event)
        | ClusterEvent::Eviction(event)) = entry
        else {
            return;
        };
        self.unsettled.push(event.clone());
        if let Event::Gone { key: Key::Node(node) } = event {
            self.lost_nodes.insert(node.clone());
        }
        let Some(decision) = &mut self.decision else { return };
        let is_of_victim = pod.is_some_and(|pod| decision.gangs.contains(&pod.gang().cloned()));
        let is_open = decision.certain.is_none();
        let is_on_sound_node =
            |pod: &Pod| pod.node.as_ref().is_some_and(|node| !self.lost_nodes.contains(node));
        match (entry, pod) {
            (ClusterEvent::Eviction(_), Some(pod))
                if is_on_sound_node(pod) && (is_open || is_of_victim) =>
            {
                decision.victims.push(pod.clone());
                decision.gangs.insert(pod.gang().cloned());
                // It may make way for a member of its own gang, which the rule cannot be told.
                if !is_of_victim && pod.gang().is_some_and(|gang| pods.has_pending(gang)) {
                    self.decision = None;
                }
            }
            (ClusterEvent::Change(_), _) if is_of_victim => {}
            (ClusterEvent::Change(_), _) if is_open && is_arrival(event, pods) => {
                decision.arrivals.push(event.clone());
            }
            _ => _ = decision.certain.get_or_insert(decision.victims.len()),
        }
    }

    /// The scheduler has come to rest.
    pub fn settle(&mut self) -> Result<(), Violation> {
        let decision = self.decision.replace(Decision::default()).filter(|_| self.is_judged);
        decision.map_or(Ok(()), |decision| decision.judge(&self.store))?;
        self.unsettled.drain(..).for_each(|event| self.store.observe_event(&event));
        Ok(())
    }
}

impl Decision {
    /// It is at fault only if it is so both with and without the victims that are in doubt.
    fn judge(&self, store: &IndexedJudge) -> Result<(), Violation> {
        let judge = |victims: &[Arc<Pod>]| {
            let pods: Vec<_> = victims.iter().map(|victim| victim.reference()).collect();
            if pods.is_empty() { Ok(()) } else { store.judge_eviction(&self.arrivals, &pods) }
        };
        let certain = self.certain.unwrap_or(self.victims.len());
        judge(&self.victims).or_else(|_| judge(&self.victims[..certain]))
    }
}

/// A pod that waits, or a group of which nothing runs.
fn is_arrival(event: &Event, pods: &Pods) -> bool {
    match event {
        Event::Seen { object: Object::Pod(pod) } => pod.node.is_none() && !pod.terminating,
        Event::Seen { object: Object::Group(group) } => pods.running_in(&group.name) == 0,
        _ => false,
    }
}
