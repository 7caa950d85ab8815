//! The queue tree as its objects state it, for the rules that bind every scheduler.

use quiesce_api::{GangId, Queue, QueueName};

use crate::spec::cache::Cache;

impl Cache {
    /// The queue that a gang's group or pods name. A group may have no pods yet.
    pub fn named_queue(&self, gang: &GangId) -> Option<&QueueName> {
        self.queue_of(gang).or_else(|| self.groups.get(gang).map(|group| &group.queue))
    }

    /// The queues that a gang is in, from its own up. There are none unless objects lead all the way
    /// to the top.
    pub(super) fn lineage(&self, gang: &GangId) -> Vec<&Queue> {
        let (mut lineage, mut next) = (Vec::new(), self.named_queue(gang));
        while let Some(name) = next {
            let queue = self.queues.get(name).filter(|_| lineage.len() < self.queues.len());
            let Some(queue) = queue else { return Vec::new() };
            lineage.push(&**queue);
            next = queue.parent.as_ref();
        }
        lineage
    }

    pub(super) fn is_inside(&self, gang: &GangId, queue: &Queue) -> bool {
        self.lineage(gang).iter().any(|it| it.name == queue.name)
    }
}
