//! The engine: every scheduling decision, with no I/O, clock or thread.
//!
//! Events edit pods (`observe`), and each edit moves the books by its difference (`books`). A poll
//! reviews held room (`held`), starts what can start (`start`), and does the chores that follow.
//! Two indexes keep a poll from visiting every node and gang: `vacancies` and `register`.

mod admission;
mod adoption;
mod answers;
#[cfg(feature = "cluster")]
mod bindings;
mod books;
mod chores;
mod entry;
mod explain;
mod filter;
mod gang;
mod held;
mod line;
mod memory;
mod nodes;
mod observe;
mod pack;
mod packer;
mod prey;
mod queues;
mod rank;
mod recount;
mod register;
mod release;
mod shares;
mod sign;
mod sort;
mod standing;
mod start;
mod table;
mod tree;
mod vacancies;
mod vacated;
mod victims;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use quiesce_api::{
    Action, Budget, BudgetName, Event, GangId, Kind, Ledger, NodeName, Place, Resources, Scheduler,
    Timer, Uid,
};

use self::entry::{Entry, Horizons};
pub use self::explain::{
    Blocker, Cause, Deferred, Explanation, GangStatus, Holder, Obstacle, QueueProblem, QueueStatus,
    QueueTree,
};
#[cfg(feature = "cluster")]
pub(crate) use self::filter::Binding;
use self::filter::Filters;
pub use self::filter::Misfit;
use self::gang::Gang;
use self::nodes::Nodes;
use self::queues::Queues;
use self::register::Register;
use self::table::{Lazy, Table};

/// The engine's delays, and which evictions it may make.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Settings {
    /// The wait before a release: of a start that failed, or of a gang whose replacements cannot be
    /// placed while another gang could start in its room.
    pub grace: Duration,
    /// How long members that are gone count as demand. Victims count until they are back.
    pub forget: Duration,
    /// The pause before a write that failed is sent again.
    pub retry: Duration,
    /// The pause between dry runs of a write that was refused.
    pub probe: Duration,
    /// Whether a gang may evict gangs of other queues.
    pub reclaim: bool,
    /// Whether a gang may evict gangs of its own queue.
    pub preemption: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            grace: Duration::from_secs(60),
            forget: Duration::from_secs(600),
            retry: Duration::from_millis(500),
            probe: Duration::from_secs(5),
            reclaim: true,
            preemption: true,
        }
    }
}

/// How much has changed since the engine last decided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Stir {
    #[default]
    Still,
    /// Only what was already counted on has happened: gangs may start, and every claim stands.
    Freed,
    /// Anything else that bears on a decision.
    Changed,
}

/// The scheduler's step function.
///
/// It decides nothing until every kind in [`Kind::REQUIRED`] has been listed. Its hash is its
/// canonical view: it keeps no write id, deadline or counter, and its ties break by name, so
/// equal views give equal actions.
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
    listed: BTreeSet<Kind>,
    /// It has decided at least once.
    begun: bool,
    pods: Table<Uid, Entry>,
    /// Pods that an answer reported gone, until the watch agrees.
    tombstones: BTreeSet<Uid>,
    gangs: BTreeMap<GangId, Gang>,
    nodes: Nodes,
    queues: Queues,
    budgets: BTreeMap<BudgetName, Arc<Budget>>,
    filters: Horizons<Filters>,
    /// The room held for the gang at the head of the line.
    hold: Vec<Place>,
    timers: BTreeSet<Timer>,
    /// The group that an owner's pods are put into after they appear.
    adoptions: BTreeMap<GangId, GangId>,
    /// Gangs below their minimum whose wait for a release is over.
    overdue: BTreeSet<GangId>,
    /// Where degraded gangs have lost members, the latest last.
    vacated: BTreeMap<GangId, Vec<(NodeName, Resources)>>,
    /// Groups that wait for their turn to be admitted.
    unadmitted: BTreeSet<GangId>,

    register: Lazy<Register, GangId>,
    /// Gangs with pending members.
    waiting: BTreeSet<GangId>,
    /// Gangs with claimed room.
    claimants: BTreeSet<GangId>,
    /// Pods whose eviction has been decided and not yet seen.
    evicting: BTreeSet<Uid>,
    /// Other schedulers' pods that are nominated for a node.
    nominees: BTreeSet<Uid>,

    stir: Stir,
    /// Gangs and pods whose chores are to be looked at.
    gang_chores: BTreeSet<GangId>,
    pod_chores: BTreeSet<Uid>,
    outbox: Vec<Action>,
}

impl Engine {
    /// An engine that knows nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Whether a poll has anything to look at.
    pub fn has_work(&self) -> bool {
        let chores = self.gang_chores.len() + self.pod_chores.len() + self.outbox.len();
        self.is_listed() && (self.stir > Stir::Still || chores > 0)
    }

    fn is_listed(&self) -> bool {
        Kind::REQUIRED.iter().all(|kind| self.listed.contains(kind))
    }

    /// Its books, as it has kept them step by step.
    pub fn ledger(&self) -> Ledger {
        Ledger {
            pods: self.pods.keys().cloned().collect(),
            nodes: self.nodes.ledger(),
            queues: self.queues.ledger(),
        }
    }

    /// The members for which room is claimed, each with its node.
    pub fn claimed(&self) -> Vec<Place> {
        self.claims().into_iter().flat_map(|(_, places)| places).collect()
    }

    fn stir_if(&mut self, changed: bool) {
        if changed {
            self.stir = Stir::Changed;
        }
    }

    fn set_timer(&mut self, timer: Timer, after: Duration) {
        self.timers.insert(timer.clone());
        self.outbox.push(Action::SetTimer {
            timer,
            after_ms: after.as_millis().try_into().unwrap_or(u64::MAX),
        });
    }

    fn cancel_timer(&mut self, timer: Timer) {
        if self.timers.remove(&timer) {
            self.outbox.push(Action::CancelTimer { timer });
        }
    }
}

impl Scheduler for Engine {
    fn handle(&mut self, event: &Event) {
        self.observe(event);
    }

    fn poll(&mut self) -> Vec<Action> {
        if !self.is_listed() {
            return Vec::new();
        }
        if !std::mem::replace(&mut self.begun, true) {
            self.restore_claims();
        }
        // Each start improves the ranking and each release empties a gang, so this ends.
        loop {
            let changed = self.stir == Stir::Changed;
            if self.stir > Stir::Still {
                // A release may have been waiting for a disruption budget.
                self.gang_chores.extend(self.overdue.iter().cloned());
            }
            while let stir @ (Stir::Freed | Stir::Changed) = std::mem::take(&mut self.stir) {
                if stir == Stir::Changed {
                    self.review_claims();
                }
                self.bind_claimants();
                self.review_hold();
                self.start_waiting();
            }
            self.do_chores(changed);
            if self.stir == Stir::Still {
                return std::mem::take(&mut self.outbox);
            }
        }
    }
}
