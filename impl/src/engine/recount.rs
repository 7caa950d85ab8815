//! The engine's sums and indexes, worked out afresh.

use super::Engine;
use super::entry::Horizons;
use super::gang::{Class, Gang};
use super::queues::Queues;
use super::standing::Standings;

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
        let Self { pods, seated, taken, exiting, .. } = Self::default();
        Self {
            pods,
            seated,
            taken,
            exiting,
            classes: self.classes.iter().map(emptied).collect(),
            ..self.clone()
        }
    }
}

impl Engine {
    /// Counts everything that the engine keeps up step by step afresh, and names the first part
    /// that differs. That is always a bug. It takes as long as a restart, so it is for tests.
    pub fn miscount(&self) -> Option<&'static str> {
        let mut fresh = Self {
            nodes: self.nodes.emptied(),
            queues: Queues::new(self.queues.tree.clone()),
            filters: Horizons::from_fn(|horizon| self.filters[horizon].emptied()),
            ..Self::default()
        };
        for (id, gang) in &self.gangs {
            fresh.edit_gang(id, |empty| *empty = gang.emptied());
            gang.group.iter().for_each(|group| fresh.queues.promised += &group.min_resources);
        }
        self.pods.values().for_each(|entry| fresh.put_entry(entry.clone()));

        let mut kept = self.clone();
        for engine in [&mut kept, &mut fresh] {
            engine.refresh(&mut Standings::default());
            engine.nodes.refresh().keep(&self.nodes.vacancies().criteria());
        }
        let lists = |it: &Self| {
            (it.waiting.clone(), it.claimants.clone(), it.evicting.clone(), it.nominees.clone())
        };
        let parts = [
            ("gangs", kept.gangs == fresh.gangs),
            ("nodes", kept.nodes == fresh.nodes),
            ("vacancies", kept.nodes.vacancies() == fresh.nodes.vacancies()),
            ("queues", kept.queues == fresh.queues),
            ("filters", kept.filters == fresh.filters),
            ("register", kept.register.index == fresh.register.index),
            ("lists", lists(&kept) == lists(&fresh)),
        ];
        parts.into_iter().find_map(|(part, agrees)| (!agrees).then_some(part))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use quiesce_api::{Event, Membership, Object, Pod, QueueName, Scheduler};

    use super::*;

    #[test]
    fn an_index_that_misses_a_change_is_found() {
        let membership = Membership::Solo { gang: "g".into(), queue: QueueName::DEFAULT };
        let pod = Arc::new(Pod { membership, node: Some("n".into()), ..Pod::default() });
        let mut engine = Engine::default();
        engine.handle(&Event::Seen { object: Object::Pod(pod) });
        assert_eq!(engine.miscount(), None);
        engine.register.stale.clear();
        assert_eq!(engine.miscount(), Some("register"));
    }
}
