//! What if: edits to a cluster.

use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use quiesce_api::{Queue, QueueName};

use super::{Cluster, InputError};

const FORMS: &str = "write nodes=N, QUEUE.guaranteed=GPUS, QUEUE.reserved=GPUS, \
                     QUEUE.limit=GPUS|none, QUEUE.weight=N, QUEUE.reclaimable=true|false or \
                     QUEUE.minRunTime=TIME";

/// One edit, written as `vision.guaranteed=64` or `nodes=100`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    text: String,
    edit: Edit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Edit {
    Nodes(usize),
    Queue(QueueName, Field),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Reserved(u64),
    Guaranteed(u64),
    Limit(Option<u64>),
    Weight(u32),
    Reclaimable(bool),
    MinRunTime(u32),
}

impl Edit {
    fn parse(text: &str) -> Option<Self> {
        let (target, value) = text.rsplit_once('=')?;
        let (target, value) = (target.trim(), value.trim());
        if target == "nodes" {
            return value.parse().ok().map(Self::Nodes);
        }
        let (queue, field) = target.rsplit_once('.')?;
        let field = match field {
            "reserved" => Field::Reserved(value.parse().ok()?),
            "guaranteed" => Field::Guaranteed(value.parse().ok()?),
            "limit" if value == "none" => Field::Limit(None),
            "limit" => Field::Limit(Some(value.parse().ok()?)),
            "weight" => Field::Weight(value.parse().ok()?),
            "reclaimable" => Field::Reclaimable(value.parse().ok()?),
            "minruntime" if value == "0" => Field::MinRunTime(0),
            "minruntime" => {
                Field::MinRunTime(value.parse::<SignedDuration>().ok()?.as_secs().try_into().ok()?)
            }
            _ => return None,
        };
        Some(Self::Queue(queue.into(), field))
    }
}

impl FromStr for Change {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let edit = Edit::parse(&text.to_lowercase()).ok_or_else(|| InputError::new(FORMS))?;
        Ok(Self { text: text.into(), edit })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Cluster {
    /// The cluster with these edits, and nothing else changed: derived quotas stay as they are.
    pub fn changed(&self, changes: &[Change]) -> Result<Self, InputError> {
        let mut cluster = self.clone();
        for change in changes {
            let refusal = |cause| InputError::new(format!("{change}: {cause}"));
            cluster.apply(&change.edit).map_err(refusal)?;
        }
        for change in changes {
            if let Edit::Queue(name, _) = &change.edit {
                cluster.require_order(&cluster.queues[name])?;
            }
        }
        Ok(cluster)
    }

    fn apply(&mut self, edit: &Edit) -> Result<(), InputError> {
        let (name, field) = match edit {
            Edit::Nodes(count) if self.nodes_are_derived => return self.resize(*count),
            Edit::Nodes(_) => return Err(InputError::new("the nodes come from manifests")),
            Edit::Queue(name, field) => (name, *field),
        };
        let Some(mut queue) = self.queues.get(name).cloned() else {
            let names = Vec::from_iter(self.queues.keys().map(QueueName::as_str)).join(", ");
            return Err(InputError::new(format!("there is no queue {name}; there are {names}")));
        };
        match field {
            Field::Reserved(gpus) => queue.reserved = self.amount(gpus),
            Field::Guaranteed(gpus) => queue.guaranteed = self.amount(gpus),
            Field::Limit(gpus) => queue.limit = gpus.map(|it| self.amount(it)).unwrap_or_default(),
            Field::Weight(weight) => queue.weight = weight,
            Field::Reclaimable(reclaimable) => queue.reclaimable = reclaimable,
            Field::MinRunTime(seconds) => queue.min_run_time = Some(seconds),
        }
        self.queues.insert(name.clone(), queue);
        Ok(())
    }

    /// The API server would refuse such a queue, so no answer about it would be of use.
    fn require_order(&self, queue: &Queue) -> Result<(), InputError> {
        let [reserved, guaranteed] =
            [&queue.reserved, &queue.guaranteed].map(|it| self.gpus_in(it).unwrap_or_default());
        let clash = match self.gpus_in(&queue.limit) {
            _ if reserved > guaranteed => format!("reserve {reserved} GPUs, more than"),
            Some(limit) if limit < guaranteed => format!("be limited to {limit} GPUs, fewer than"),
            _ => return Ok(()),
        };
        let name = &queue.name;
        Err(InputError::new(format!(
            "queue {name} would {clash} its guarantee of {guaranteed}: change both"
        )))
    }
}
