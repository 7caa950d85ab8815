//! Which claims to look at while only victims leave, so that each departure costs by its own node.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{NodeName, Place};

use crate::engine::cache::{Change, Delta, Horizon};
use crate::engine::queue::Rank;
use crate::engine::table::Table;

#[derive(Clone, Debug)]
pub(super) struct AwaitedNodes {
    /// Best first. Those that have been bound since are still among them.
    pub claims: Arc<[(Rank, Vec<Place>)]>,
    /// The positions of the claims that are to be looked at.
    pub due: BTreeSet<usize>,
    /// Built once the claims outlast an event.
    by_node: Option<Arc<Table<NodeName, Vec<usize>>>>,
}

impl AwaitedNodes {
    pub fn new(claims: Vec<(Rank, Vec<Place>)>) -> Self {
        Self { due: (0..claims.len()).collect(), claims: claims.into(), by_node: None }
    }

    pub fn follow(&mut self, delta: &Delta) {
        let leaving = delta
            .moves
            .iter()
            .filter(|it| (it.horizon, it.change) == (Horizon::Now, Change::Remove));
        for it in leaving {
            let by_node = self.by_node.get_or_insert_with(|| {
                let mut by_node = Table::<NodeName, Vec<usize>>::default();
                for (at, (_, places)) in self.claims.iter().enumerate() {
                    for place in places {
                        by_node.entry(place.node.clone()).or_default().push(at);
                    }
                }
                Arc::new(by_node)
            });
            self.due.extend(by_node.get(&it.node).into_iter().flatten());
        }
    }
}
