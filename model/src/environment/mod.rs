//! The environment of a scheduler: an API store, lagging watches, writes in flight, kubelets,
//! controllers and faults. Start with `step.rs` for what can happen, and `transition.rs` for when.

mod api_server;
mod controllers;
mod describe;
mod devices;
mod faults;
mod foreign;
mod frontier;
mod kubelet;
mod layout;
mod progress;
mod script;
mod step;
mod store;
mod store_properties;
mod symmetry;
mod transition;
mod watch;
mod writes;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{Event, Kind, Timer};

pub use self::describe::describe_action;
pub(crate) use self::frontier::{PackedWorld, WorldInterner};
use self::layout::Layout;
pub use self::step::{Origin, Step};
pub use self::store::PodId;
use self::store::{GangState, NodeState, PodState};
pub(crate) use self::symmetry::WithoutFaults;
use self::watch::WatchEvent;
use self::writes::Request;
use crate::scenario::{Arrival, Fault, Scenario, ScenarioError};
use crate::spec::property::Violation;

/// Everything but the scheduler. It holds no clock and no unbounded counter.
pub struct World {
    layout: Arc<Layout>,
    state: State,
    pub(crate) client: ClientBehaviour,
}

/// How the scheduler deals with the API server. Each field is a method of `Subject`.
#[derive(Clone, Copy)]
pub(crate) struct ClientBehaviour {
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
    watches: Vec<WatchEvent>,
    /// The kinds whose watch is down until it lists again.
    unlisted: Vec<Kind>,
    /// In order, so that the order of sending leaves no mark.
    requests: Vec<Request>,
    timers: Vec<Timer>,
    /// The script waits until the scheduler has decided on the cluster that it first listed.
    script_waits: bool,
    /// How much of the script has happened.
    script_position: u16,
    /// How often each fault has happened.
    faults: [u8; Fault::ALL.len()],
    /// Counted only if the scenario expects a number, and only to one past it.
    evictions: u32,
}

/// Something on its way to the scheduler. A watch event stays compact until it is needed.
#[derive(Clone, Debug, Hash)]
pub(crate) enum Delivery {
    WatchEvent(WatchEvent),
    /// Every object of a kind.
    List(Kind, Vec<WatchEvent>),
    Event(Event),
}

/// What a step did beyond the world's own state.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub deliveries: Vec<Delivery>,
    /// The scheduler is replaced before it gets the deliveries.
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
            script_waits: !scenario.script.is_empty(),
            ..State::default()
        };
        let client = ClientBehaviour { pins_writes: true, fences: true, keeps_record: false };
        let mut world = Self { layout: Arc::new(Layout::new(scenario)), state, client };
        for (gang, spec) in scenario.gangs.iter().enumerate() {
            if spec.arrives == Arrival::AtStart && !world.layout.scripted.contains(&gang) {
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
        &self.layout.scenario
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

    pub(crate) fn script_waits(&self) -> bool {
        self.state.script_waits
    }

    pub(crate) fn start_script(&mut self) {
        self.state.script_waits = false;
    }

    pub(crate) fn event(&self, delivery: &Delivery) -> Event {
        match delivery {
            Delivery::WatchEvent(event) => event.expand(&self.layout),
            Delivery::List(kind, events) => {
                Event::Listed { kind: *kind, objects: self.objects(events) }
            }
            Delivery::Event(event) => event.clone(),
        }
    }
}

impl Clone for World {
    fn clone(&self) -> Self {
        Self { layout: self.layout.clone(), state: self.state.clone(), client: self.client }
    }

    /// A search does this for every step, so it allocates nothing and leaves shared counts alone.
    fn clone_from(&mut self, source: &Self) {
        if !Arc::ptr_eq(&self.layout, &source.layout) {
            self.layout = source.layout.clone();
        }
        self.client = source.client;
        let State {
            nodes,
            queues,
            gangs,
            pods,
            watches,
            unlisted,
            requests,
            timers,
            script_waits,
            script_position,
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
        own.script_waits = *script_waits;
        (own.script_position, own.faults, own.evictions) = (*script_position, *faults, *evictions);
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
