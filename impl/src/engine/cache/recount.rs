//! The cache's sums and sets, worked out afresh.

use super::{Cache, Change, Class, Delta, Gang};

impl Gang {
    /// What it remembers, without what follows from its pods.
    fn emptied(&self) -> Self {
        let emptied = |class: &Class| Class {
            precedence: class.precedence,
            priority: class.priority,
            min: class.min,
            since: class.since,
            role: class.role.clone(),
            requests: class.requests.clone(),
            declared: class.declared,
            succeeded: class.retired,
            retired: class.retired,
            owed: class.owed,
            ..Class::default()
        };
        let Self { pods, on_nodes, taken, exiting, .. } = Self::default();
        let classes = self.classes.iter().map(emptied).collect();
        Self { pods, on_nodes, taken, exiting, classes, ..self.clone() }
    }
}

impl Cache {
    /// The same objects put into an empty cache, and the delta of that.
    pub fn recounted(&self) -> (Self, Delta) {
        let mut fresh = Self { pools: self.pools.clone(), ..Self::default() };
        let ((), delta) = fresh.update(|update| {
            for (node, info) in self.nodes.all() {
                update.set_node(&node.name, info.node.clone());
            }
            for (id, gang) in self.gangs.iter() {
                update.edit_gang(id, |empty| *empty = gang.emptied());
                update.delta.groups.extend(Change::between(None, gang.group.clone()));
            }
            for info in self.pods.values() {
                update.insert_pod(info.clone());
            }
        });
        (fresh, delta)
    }

    /// The first part that differs from its recount.
    pub fn miscount(&self, recounted: &Self) -> Option<&'static str> {
        let parts = [
            ("gangs", self.gangs == recounted.gangs),
            ("nodes", self.nodes == recounted.nodes),
            ("sets", self.sets == recounted.sets),
        ];
        parts.into_iter().find_map(|(part, agrees)| (!agrees).then_some(part))
    }
}
