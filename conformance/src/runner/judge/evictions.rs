//! `eviction-permitted` on a cluster, where an eviction names no claimant and lands at any time.
//!
//! What the scheduler knew is certain only after a rest, and for as long as gangs merely arrive. So
//! the evictions that come first after each rest are judged, as one decision, and no others.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Action, Event, Key, NodeName, Object, Pod};
use quiesce_model::{Judge, Property, Violation};

use super::cluster::synced_judge;
use super::progress::Pods;
use crate::trace::ClusterEvent;

pub(super) struct Evictions {
    /// Hears everything.
    store: Judge,
    /// Their pods may be deleted by a controller, which looks like an eviction.
    lost_nodes: BTreeSet<NodeName>,
    decision: Option<Decision>,
}

/// The first evictions since a rest.
struct Decision {
    /// The store at that rest, and what has arrived since.
    view: Judge,
    victims: Vec<Arc<Pod>>,
    /// How many victims there were when something else first happened. Later ones of the same gangs
    /// may belong to this decision or to another.
    certain: Option<usize>,
}

impl Evictions {
    pub fn new(judged: &BTreeSet<Property>) -> Self {
        let store = synced_judge(judged & &[Property::EvictionPermitted].into());
        Self { store, lost_nodes: BTreeSet::new(), decision: None }
    }

    /// Takes in an entry about `pod`, which `pods` has taken in already.
    pub fn handle(&mut self, entry: &ClusterEvent, pod: Option<&Arc<Pod>>, pods: &Pods) {
        let (ClusterEvent::Change(event)
        | ClusterEvent::Bind(event)
        | ClusterEvent::Eviction(event)) = entry
        else {
            return;
        };
        self.store.observe_event(event);
        if let Event::Gone { key: Key::Node(node) } = event {
            self.lost_nodes.insert(node.clone());
        }
        let Some(decision) = &mut self.decision else { return };
        let is_of_victim = pod.is_some_and(|pod| decision.has_hit_gang_of(pod));
        let is_open = decision.certain.is_none();
        let is_on_sound_node =
            |pod: &Pod| pod.node.as_ref().is_some_and(|node| !self.lost_nodes.contains(node));
        match (entry, pod) {
            (ClusterEvent::Eviction(_), Some(pod))
                if is_on_sound_node(pod) && (is_open || is_of_victim) =>
            {
                decision.victims.push(pod.clone());
                // It may make way for a member of its own gang, which the rule cannot be told.
                if !is_of_victim && pod.gang().is_some_and(|gang| pods.has_pending(gang)) {
                    self.decision = None;
                }
            }
            (ClusterEvent::Change(_), _) if is_of_victim => {}
            (ClusterEvent::Change(_), _) if is_open && is_arrival(event, pods) => {
                decision.view.observe_event(event);
            }
            _ => _ = decision.certain.get_or_insert(decision.victims.len()),
        }
    }

    /// The scheduler has come to rest.
    pub fn settle(&mut self) -> Result<(), Violation> {
        let next = Decision { view: self.store.clone(), victims: Vec::new(), certain: None };
        self.decision.replace(next).map_or(Ok(()), |decision| decision.judge())
    }
}

impl Decision {
    /// All foreign pods count as one gang.
    fn has_hit_gang_of(&self, pod: &Pod) -> bool {
        self.victims.iter().any(|victim| victim.gang() == pod.gang())
    }

    /// It is at fault only if it is so both with and without the victims that are in doubt.
    fn judge(&self) -> Result<(), Violation> {
        let judge = |victims: &[Arc<Pod>]| {
            let pods = victims.iter().map(|victim| victim.reference()).collect();
            self.view.clone().observe_action(&Action::Evict { pods, claimant: None })
        };
        let certain = self.certain.unwrap_or(self.victims.len());
        judge(&self.victims).or_else(|_| judge(&self.victims[..certain]))
    }
}

/// A pod that waits, or a group of which nothing runs.
fn is_arrival(event: &Event, pods: &Pods) -> bool {
    match event {
        Event::Seen { object: Object::Pod(pod) } => pod.node.is_none() && !pod.terminating,
        Event::Seen { object: Object::Group(group) } => {
            !pods.running_by_gang().contains_key(&group.name)
        }
        _ => false,
    }
}
