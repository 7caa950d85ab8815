//! A scheduler's accounting, opened for audit.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{NodeName, QueueName, Resources, Uid};

/// What a scheduler believes. At rest it equals a recount from the store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ledger {
    /// Every pod that it believes to exist.
    pub pods: BTreeSet<Uid>,
    /// What pods take on each node, binds in flight included. Nodes with nothing are left out.
    pub nodes: BTreeMap<NodeName, Resources>,
    /// What those pods take by their gang's own queue. Queues with nothing are left out.
    pub queues: BTreeMap<QueueName, Resources>,
}
