//! The filters, once for each set of pods that a search for room has to live with.

use quiesce_api::{Event, Pod};

use super::Filters;
use crate::engine::cache::{Horizon, Horizons};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Residents {
    pub at: Horizons<Filters>,
    /// The pods that no eviction and no waiting removes: other schedulers', and stuck ones.
    pub permanent: Filters,
}

impl Residents {
    pub fn all(&self) -> impl Iterator<Item = &Filters> {
        [&self.at[Horizon::Now], &self.at[Horizon::Later], &self.permanent].into_iter()
    }

    /// Takes note of nodes, namespaces and storage. Says whether a waiting pod may now fit.
    pub fn handle(&mut self, event: &Event) -> bool {
        for horizon in Horizon::BOTH {
            self.at[horizon].handle(event);
        }
        self.permanent.handle(event)
    }

    /// Whether other pods' anti-affinity keeps both pods from the same nodes.
    pub fn repel_alike(&self, a: &Pod, b: &Pod) -> bool {
        self.all().all(|filters| filters.repels_alike(a, b))
    }

    /// The same cluster with no pod in it.
    pub fn emptied(&self) -> Self {
        let at = Horizons::from_fn(|horizon| self.at[horizon].emptied());
        Self { at, permanent: self.permanent.emptied() }
    }
}
