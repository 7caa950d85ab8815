//! What goes into a scheduler.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, Demand, GangId, Key, Kind, Object, Timer, Timestamp, Write};

/// A scheduler: no I/O, no clock, no threads.
///
/// Feed it any number of events, then poll it. Each kind's events arrive in the store's order,
/// but late, and in no order with other kinds or with answers.
pub trait Scheduler {
    /// Takes note of an event.
    fn handle(&mut self, event: &Event);

    /// Decides on everything noted so far. The actions take effect in order.
    fn poll(&mut self) -> Vec<Action>;

    /// Takes note of one event and decides.
    fn step(&mut self, event: &Event) -> Vec<Action> {
        self.handle(event);
        self.poll()
    }
}

/// Something that a scheduler learns.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// An object was created or changed, perhaps by the scheduler's own write.
    Seen {
        /// The object as it then was.
        object: Object,
    },
    /// An object was deleted.
    Gone {
        /// Which one.
        key: Key,
    },
    /// Every object of a kind, at the start and after a broken watch. Deletions in between are
    /// lost: what is not in the list is gone.
    Listed {
        /// The kind.
        kind: Kind,
        /// All of its objects.
        objects: Vec<Object>,
    },
    /// A write ended. Each write is answered exactly once, before or after its echo in the watch.
    Answered {
        /// The write.
        write: Write,
        /// How it ended.
        outcome: Outcome,
    },
    /// A timer that was set and not cancelled is due.
    Fired {
        /// The timer.
        timer: Timer,
    },
    /// What the scheduler's predecessor recorded of its victims. It comes before the first lists,
    /// and only to a scheduler that keeps such a record.
    #[schemars(skip)]
    Recalled {
        /// The record.
        demands: Vec<Demand>,
    },
    /// A gang's owner will not bring back the members that were evicted. It comes only to a
    /// scheduler that keeps a record of them.
    #[schemars(skip)]
    Abandoned {
        /// The gang.
        gang: GangId,
    },
    /// The time, by which a scheduler may tell how much work a victim would lose. It calls for no
    /// decision.
    #[schemars(skip)]
    Time {
        /// What the wall clock says.
        now: Timestamp,
    },
}

/// How a write ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// It landed; for a question, the answer is yes.
    Done,
    /// The object with that UID no longer exists.
    Gone,
    /// It did not land and trying again will not help soon, as with a webhook or a disruption
    /// budget; for a question, the answer is no.
    Refused,
    /// It certainly did not land, for a passing reason such as throttling.
    Failed,
    /// It may have landed, and may still.
    Unknown,
}
