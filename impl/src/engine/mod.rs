//! The engine: every scheduling decision, with no I/O, clock or thread.
//!
//! Each folder owns its state, and imports only those below it. `explain` also polls a copy of the
//! whole engine, to learn what would happen if an obstacle were gone.
//!
//! | Folder | Owns | Answers |
//! |---|---|---|
//! | `explain` | nothing | Why does a gang wait? Who uses what? |
//! | `cycle` | timers, writes to send, unschedulable lanes | What is done in one poll? Start in `cycle/start.rs` |
//! | `preemption` | held room | Who is evicted? Start in `preemption/victims.rs` |
//! | `placement` | filters, free room | Which nodes take these pods? |
//! | `queue` | the tree, charges | Does quota allow it? Who goes first? |
//! | `cache` | pods, gangs, nodes | What is there? |
//!
//! Every change of a pod, gang or node starts in the cache, which returns a delta. The layers above
//! follow that.

mod cache;
mod cycle;
mod explain;
mod placement;
mod preemption;
mod queue;
mod settings;
mod table;

use quiesce_api::{Action, Demand, Event, GangId, Ledger, Place, Scheduler};

use self::cache::Cache;
use self::cycle::{Cycle, CycleContext};
#[cfg(feature = "cluster")]
pub(crate) use self::explain::Explanations;
pub use self::explain::{
    Blocker, Cause, Deferred, Explanation, GangStatus, Holder, Obstacle, QueueProblem, QueueStatus,
    QueueTree,
};
pub use self::placement::Misfit;
use self::placement::Placement;
#[cfg(feature = "cluster")]
pub(crate) use self::placement::{Allocation, Binding};
use self::preemption::{Accounting, Hold};
use self::queue::Queues;
pub use self::settings::{Settings, Strategy};

/// The scheduler's step function.
///
/// It decides nothing until every kind in [`Kind::REQUIRED`](quiesce_api::Kind::REQUIRED) has been
/// listed. Its hash is its canonical view: it keeps no write id, deadline or counter, and its ties
/// break by name, so equal views give equal actions.
///
/// ```
/// use quiesce_api::{Event, Kind, Scheduler};
/// use quiesce_scheduler::{Engine, Settings};
///
/// let mut engine = Engine::new(Settings::default());
/// for kind in Kind::REQUIRED {
///     engine.handle(&Event::Listed { kind, objects: Vec::new() });
/// }
/// assert!(engine.poll().is_empty());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Engine {
    settings: Settings,
    cache: Cache,
    queues: Queues,
    placement: Placement,
    hold: Hold,
    cycle: Cycle,
}

impl Engine {
    /// An engine that knows nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self { placement: Placement::new(settings.strategy), settings, ..Self::default() }
    }

    /// Whether a poll has anything to look at.
    pub fn has_work(&self) -> bool {
        self.cache.is_synced() && self.cycle.has_work()
    }

    /// Decides as much as a [budget](Settings::budget) of work allows, so that the first writes can
    /// leave and events can come in. It is to be called again while it [has work](Self::has_work).
    /// [`Scheduler::poll`] does that.
    pub fn poll_within_budget(&mut self) -> Vec<Action> {
        if self.cache.is_synced() { self.context().poll() } else { Vec::new() }
    }

    /// Its accounts, as it has kept them step by step.
    pub fn ledger(&self) -> Ledger {
        Ledger {
            pods: self.cache.pods().keys().cloned().collect(),
            nodes: self.cache.nodes().ledger(),
            queues: self.queues.ledger(),
        }
    }

    /// The members for which room is claimed, each with its node.
    pub fn claimed(&self) -> Vec<Place> {
        preemption::claims(&self.cache).into_iter().flat_map(|(_, places)| places).collect()
    }

    /// The demand of gangs whose evicted members have not all come back, in order of gang. A
    /// successor is given it as [`Event::Recalled`].
    pub fn record(&self) -> Vec<Demand> {
        self.cache.demand_record()
    }

    /// Whether a gang has run whole, and some member has run ever since.
    pub fn has_run(&self, id: &GangId) -> bool {
        self.cache.gangs().get(id).is_some_and(|gang| gang.history.has_run())
    }

    /// Counts everything that the engine keeps up step by step afresh, and names the first part
    /// that differs. That is always a bug. It takes as long as a restart, so it is for tests.
    pub fn miscount(&self) -> Option<&'static str> {
        let (recounted, delta) = self.cache.recounted();
        (self.cache.miscount(&recounted))
            .or_else(|| self.queues.miscount(&recounted, &delta))
            .or_else(|| self.placement.miscount(&recounted, &delta))
            .or_else(|| self.skips_a_decision().then_some("shortcuts"))
    }

    /// Whether a poll that looked at every lane and claim would decide otherwise. One that puts a
    /// search off may do so where a shortcut has spared it.
    fn skips_a_decision(&self) -> bool {
        if !self.cycle.has_shortcuts() {
            return false;
        }
        let (mut quick, mut thorough) = (self.clone(), self.clone());
        thorough.cycle.forget_shortcuts();
        quick.poll_within_budget() != thorough.poll_within_budget() && !thorough.has_work()
    }

    /// Whether a gang has its members without being admitted, and none of them waits for that.
    #[cfg(feature = "cluster")]
    pub(crate) fn starts_unadmitted(&self, id: &GangId) -> bool {
        let tree = self.queues.quota(&self.cache).tree();
        let is_unlimited = |queue| !tree.is_limited(tree.charged_leaf(queue));
        self.cache.gangs().get(id).is_some_and(|gang| {
            gang.lack(|_, class| class.placed() + class.pending.len()) == 0
                && (gang.pending() == 0 || gang.queue().is_some_and(is_unlimited))
        })
    }

    /// A gang's queue, if both are known.
    #[cfg(feature = "cluster")]
    pub(crate) fn queue_of(&self, id: &GangId) -> Option<&quiesce_api::QueueName> {
        self.cache.gangs().get(id)?.queue()
    }

    /// What must happen to a pod's volume claims before it is bound there.
    #[cfg(feature = "cluster")]
    pub(crate) fn bindings(&self, place: &Place) -> Result<Vec<Binding>, Misfit> {
        self.placement.bindings(&self.cache, place)
    }

    /// Devices for the claims that have none, of members of one gang that are about to be bound.
    #[cfg(feature = "cluster")]
    pub(crate) fn allocate(&self, places: &[Place]) -> Result<Vec<Allocation>, Misfit> {
        let members = self.cache.members_at(places).ok_or(Misfit::NoDevices)?;
        let when = placement::When::Claimed(cache::Horizon::Now);
        self.placement.devices(&self.cache, &members, when).allocate(places)
    }

    /// Whether another claim has one of this claim's devices too.
    #[cfg(feature = "cluster")]
    pub(crate) fn is_contested(&self, claim: &quiesce_api::Text) -> bool {
        self.placement.is_contested(claim)
    }

    /// Whether a bind of the pod was decided, and may still land.
    #[cfg(feature = "cluster")]
    pub(crate) fn is_binding(&self, pod: &quiesce_api::Uid) -> bool {
        let info = self.cache.pods().get(pod);
        info.is_some_and(|it| it.pod.node.is_none() && it.node(cache::Horizon::Now).is_some())
    }

    /// Whether the pod is known not to be bound, and no bind of it can land.
    #[cfg(feature = "cluster")]
    pub(crate) fn awaits_room(&self, pod: &quiesce_api::Uid) -> bool {
        self.cache.pods().get(pod).is_some_and(|info| info.is_unbound())
    }

    fn context(&mut self) -> CycleContext<'_> {
        let accounting = Accounting::new(&mut self.cache, &mut self.queues, &mut self.placement);
        CycleContext::new(&self.settings, accounting, &mut self.hold, &mut self.cycle)
    }
}

impl Scheduler for Engine {
    fn handle(&mut self, event: &Event) {
        self.context().handle(event);
    }

    fn poll(&mut self) -> Vec<Action> {
        let mut actions = self.poll_within_budget();
        while self.has_work() {
            actions.extend(self.poll_within_budget());
        }
        actions
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use quiesce_api::{Membership, Object, Pod, QueueName};

    use super::*;

    fn running_pod() -> Event {
        let membership = Membership::Solo { gang: "g".into(), queue: QueueName::DEFAULT };
        let requests = serde_json::from_str(r#"{"cpu": 1}"#).unwrap();
        let pod = Pod { membership, requests, node: Some("n".into()), ..Pod::default() };
        Event::Seen { object: Object::Pod(Arc::new(pod)) }
    }

    #[test]
    fn a_layer_that_misses_a_delta_is_found() {
        let mut engine = Engine::default();
        let ((), delta) = engine.cache.update(|update| update.observe(&running_pod()));
        assert_eq!(engine.miscount(), Some("accounts"));
        engine.queues.follow(&engine.cache, &delta);
        assert_eq!(engine.miscount(), Some("filters"));
        engine.placement.follow(&delta);
        assert_eq!(engine.miscount(), None);
    }

    #[test]
    #[should_panic = "more is released than was charged"]
    fn a_double_release_is_not_silent() {
        let mut engine = Engine::default();
        engine.handle(&running_pod());
        let gone = Event::Gone { key: quiesce_api::Key::Pod(Pod::default().reference()) };
        let ((), delta) = engine.cache.update(|update| update.observe(&gone));
        engine.queues.follow(&engine.cache, &delta);
        engine.queues.follow(&engine.cache, &delta);
    }
}
