//! The world: an API store, lagging watches, writes in flight, kubelets, controllers and faults.

mod cast;
mod changes;
mod controllers;
mod foreign;
mod kubelet;
mod pantry;
mod progress;
mod step;
mod store;
mod tell;
mod writes;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{Event, Kind, Timer};

use self::cast::Cast;
pub(crate) use self::pantry::{Packed, Pantry};
pub use self::step::{Origin, Step};
pub use self::store::PodId;
use self::store::{GangState, NodeState, Notice, PodState};
pub use self::tell::tell_action;
use self::writes::Request;
use crate::scenario::{Arrival, Fault, Scenario, ScenarioError};
use crate::spec::property::Violation;

/// Everything but the scheduler. It holds no clock and no unbounded counter.
pub struct World {
    cast: Arc<Cast>,
    state: State,
    pub(crate) manners: Manners,
}

/// How the scheduler deals with the API server. See [`Subject`](crate::Subject).
#[derive(Clone, Copy)]
pub(crate) struct Manners {
    pub pins_writes: bool,
    pub fences: bool,
    pub keeps_record: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    nodes: Vec<NodeState>,
    /// The version of each queue that exists.
    queues: Vec<u32>,
    gangs: Vec<GangState>,
    /// In order of identity.
    pods: Vec<PodState>,
    /// Undelivered events, by kind and then oldest first.
    watches: Vec<Notice>,
    /// The kinds whose watch is down until it lists again.
    unlisted: Vec<Kind>,
    /// In order, so that the order of sending leaves no mark.
    requests: Vec<Request>,
    timers: Vec<Timer>,
    /// How much of the script has happened.
    played: u16,
    /// How often each fault has happened.
    faults: [u8; Fault::ALL.len()],
    /// Counted only if the scenario expects a number, and only to one past it.
    evictions: u32,
}

/// Something on its way to the scheduler. A watch event stays compact until it is needed.
#[derive(Clone, Debug, Hash)]
pub(crate) enum Delivery {
    Notice(Notice),
    /// Every object of a kind.
    List(Kind, Vec<Notice>),
    Event(Event),
}

/// What a step did beyond the world's own state.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub deliveries: Vec<Delivery>,
    /// The scheduler is replaced before it hears the deliveries.
    pub restarted: bool,
    /// An eviction landed.
    pub evicted: bool,
    /// What only the store can tell, such as a write that landed on a namesake.
    pub violations: Vec<Violation>,
}

impl World {
    /// The world as the scenario begins, before the scheduler has listed anything.
    pub fn new(scenario: &Scenario) -> Result<Self, ScenarioError> {
        scenario.validate()?;
        let node = |absent| if absent { NodeState::Absent } else { NodeState::Ready };
        let state = State {
            nodes: scenario.nodes.iter().map(|spec| node(spec.absent)).collect(),
            queues: (0..scenario.queues.len() as u32).collect(),
            gangs: vec![GangState::default(); scenario.gangs.len()],
            unlisted: Kind::REQUIRED.to_vec(),
            ..State::default()
        };
        let manners = Manners { pins_writes: true, fences: true, keeps_record: false };
        let mut world = Self { cast: Arc::new(Cast::new(scenario)), state, manners };
        for (gang, spec) in scenario.gangs.iter().enumerate() {
            if spec.arrives == Arrival::AtStart && !world.cast.scripted.contains(&gang) {
                world.submit(gang);
                while let Some(slot) = world.next_first_slot(gang) {
                    world.create(slot, |_| false);
                }
            }
        }
        Ok(world)
    }

    /// The scenario that it plays.
    pub fn scenario(&self) -> &Scenario {
        &self.cast.scenario
    }

    /// The timers that are set.
    pub fn timers(&self) -> &[Timer] {
        &self.state.timers
    }

    /// The first lists, which the scheduler gets before anything else happens.
    pub(crate) fn begin(&mut self) -> Effects {
        let deliveries = Kind::REQUIRED.map(|kind| self.relist(kind)).into();
        Effects { deliveries, ..Effects::default() }
    }

    pub(crate) fn event(&self, delivery: &Delivery) -> Event {
        match delivery {
            Delivery::Notice(notice) => notice.event(&self.cast),
            Delivery::List(kind, notices) => {
                Event::Listed { kind: *kind, objects: self.objects(notices) }
            }
            Delivery::Event(event) => event.clone(),
        }
    }

    fn relist(&mut self, kind: Kind) -> Delivery {
        self.state.unlisted.retain(|other| *other != kind);
        if kind == Kind::Pod && self.manners.fences {
            self.fence_predecessor();
        }
        Delivery::List(kind, self.stored(kind))
    }

    fn deliver(&mut self, kind: Kind) -> Option<Delivery> {
        let at = self.state.watches.iter().position(|notice| notice.kind() == kind)?;
        Some(Delivery::Notice(self.state.watches.remove(at)))
    }

    /// Delivers what would put a watch further behind than the bound. Blocking the store instead
    /// would make its steps only now and then enabled, and let unfair cycles pass as fair.
    fn catch_up(&mut self, effects: &mut Effects) {
        let lag = usize::from(self.scenario().bounds.lag);
        let mut at = 0;
        while let Some(later) = self.state.watches.get(at + lag) {
            if self.state.watches[at].kind() == later.kind() {
                effects.deliveries.push(Delivery::Notice(self.state.watches.remove(at)));
            } else {
                at += 1;
            }
        }
    }
}

impl Clone for World {
    fn clone(&self) -> Self {
        Self { cast: self.cast.clone(), state: self.state.clone(), manners: self.manners }
    }

    /// A search does this for every step, so it allocates nothing and leaves shared counts alone.
    fn clone_from(&mut self, source: &Self) {
        if !Arc::ptr_eq(&self.cast, &source.cast) {
            self.cast = source.cast.clone();
        }
        self.manners = source.manners;
        let State {
            nodes,
            queues,
            gangs,
            pods,
            watches,
            unlisted,
            requests,
            timers,
            played,
            faults,
            evictions,
        } = &source.state;
        let own = &mut self.state;
        own.nodes.clone_from(nodes);
        own.queues.clone_from(queues);
        own.gangs.clone_from(gangs);
        own.pods.clone_from(pods);
        own.watches.clone_from(watches);
        own.unlisted.clone_from(unlisted);
        own.requests.clone_from(requests);
        own.timers.clone_from(timers);
        (own.played, own.faults, own.evictions) = (*played, *faults, *evictions);
    }
}

impl PartialEq for World {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state
    }
}

impl Hash for World {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.state.hash(hasher);
    }
}
