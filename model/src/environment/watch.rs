//! Watches: one for each kind, which reports on the store late, and lists again after a break.

use std::sync::Arc;

use quiesce_api::{Event, Key, Kind, Object};

use super::layout::Layout;
use super::store::{BudgetStatus, GangState, NodeState, PodId, PodState};
use super::{Delivery, Effects, World};
use crate::scenario::GangKind;

/// A watch event, in compact form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WatchEvent {
    Node(u16, NodeState),
    Queue { version: u32, exists: bool },
    Group(u16, GangState),
    Budget(u16, BudgetStatus),
    Pod(PodState),
    PodGone(PodId),
}

impl WatchEvent {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Node(..) => Kind::Node,
            Self::Queue { .. } => Kind::Queue,
            Self::Group(..) => Kind::Group,
            Self::Budget(..) => Kind::Budget,
            Self::Pod(_) | Self::PodGone(_) => Kind::Pod,
        }
    }

    pub fn expand(&self, layout: &Layout) -> Event {
        let (object, exists) = match *self {
            Self::PodGone(pod) => return Event::Gone { key: Key::Pod(layout.reference(pod)) },
            Self::Pod(pod) => (Object::Pod(Arc::new(layout.pod(&pod))), true),
            Self::Node(node, state) => {
                (Object::Node(Arc::new(layout.node(node, state))), state.exists())
            }
            Self::Queue { version, exists } => {
                (Object::Queue(layout.queues[version as usize].clone()), exists)
            }
            Self::Group(gang, state) => {
                (Object::Group(Arc::new(layout.group(gang.into(), &state))), state.exists)
            }
            Self::Budget(gang, status) => {
                (Object::Budget(Arc::new(layout.budget(gang.into(), status))), true)
            }
        };
        if exists { Event::Seen { object } } else { Event::Gone { key: object.key() } }
    }
}

impl World {
    /// Queues an event behind the others of its kind, unless that watch is down.
    pub(super) fn notify(&mut self, event: WatchEvent) {
        if !self.state.unlisted.contains(&event.kind()) {
            let at = self.state.watches.partition_point(|other| other.kind() <= event.kind());
            self.state.watches.insert(at, event);
        }
    }

    pub(super) fn deliver(&mut self, kind: Kind) -> Option<Delivery> {
        let at = self.state.watches.iter().position(|event| event.kind() == kind)?;
        Some(Delivery::WatchEvent(self.state.watches.remove(at)))
    }

    /// Delivers what would put a watch further behind than the bound. Blocking the store instead
    /// would make its steps only now and then enabled, and let unfair cycles pass as fair.
    pub(super) fn catch_up(&mut self, effects: &mut Effects) {
        let lag = usize::from(self.scenario().bounds.lag);
        let mut at = 0;
        while let Some(later) = self.state.watches.get(at + lag) {
            if self.state.watches[at].kind() == later.kind() {
                effects.deliveries.push(Delivery::WatchEvent(self.state.watches.remove(at)));
            } else {
                at += 1;
            }
        }
    }

    pub(super) fn relist(&mut self, kind: Kind) -> Delivery {
        self.state.unlisted.retain(|other| *other != kind);
        if kind == Kind::Pod && self.client.fences {
            self.fence_predecessor();
        }
        Delivery::List(kind, self.stored(kind))
    }

    pub(super) fn break_watch(&mut self, kind: Kind) {
        self.state.watches.retain(|event| event.kind() != kind);
        let at = self.state.unlisted.partition_point(|other| *other < kind);
        self.state.unlisted.insert(at, kind);
    }

    /// Every object of a kind, as the store has it now.
    pub fn list(&self, kind: Kind) -> Vec<Object> {
        self.objects(&self.stored(kind))
    }

    pub(super) fn stored(&self, kind: Kind) -> Vec<WatchEvent> {
        let state = &self.state;
        let gangs = (0..).zip(state.gangs.iter().zip(&self.layout.scenario.gangs));
        match kind {
            Kind::Node => (0..)
                .zip(&state.nodes)
                .map(|(node, state)| WatchEvent::Node(node, *state))
                .collect(),
            Kind::Queue => state
                .queues
                .iter()
                .map(|&version| WatchEvent::Queue { version, exists: true })
                .collect(),
            Kind::Group => gangs
                .filter(|(_, (_, spec))| spec.kind == GangKind::Group)
                .map(|(gang, (state, _))| WatchEvent::Group(gang, state.as_seen()))
                .collect(),
            Kind::Budget => gangs
                .filter(|(_, (_, spec))| spec.max_unavailable.is_some())
                .map(|(gang, (state, _))| WatchEvent::Budget(gang, state.budget))
                .collect(),
            Kind::Pod => state.pods.iter().map(|pod| WatchEvent::Pod(pod.as_seen())).collect(),
            _ => Vec::new(),
        }
    }

    /// The objects that exist, of those that the notices are about.
    pub(super) fn objects(&self, events: &[WatchEvent]) -> Vec<Object> {
        let object = |event: &WatchEvent| match event.expand(&self.layout) {
            Event::Seen { object } => Some(object),
            _ => None,
        };
        events.iter().filter_map(object).collect()
    }
}
