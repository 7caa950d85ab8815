//! How much a gang asks of the cluster.

use quiesce_api::Resources;

use super::slots::Slots;
use super::{Gang, WithShape};

impl<'a> Gang<'a> {
    /// What it counts for when the cluster is shared out.
    pub fn demand(&self) -> Resources {
        let open = self.open_slots();
        let mut demand = self.size_of(&open);
        if let Some(min_resources) = self.min_resources().filter(|_| !open.is_empty()) {
            demand.raise_to(min_resources);
        }
        demand
    }

    /// What its group declares for members that appear later. That ends once one has succeeded.
    pub fn min_resources(&self) -> Option<&'a Resources> {
        self.group.map(|group| &group.min_resources).filter(|_| self.succeeded().next().is_none())
    }

    /// The size of each minimum in its demand. It is that of fixed slots, whichever members make
    /// it up.
    pub fn minimums(&self) -> Vec<Resources> {
        if self.solo {
            return self.open_slots().chunks(1).map(|slot| self.size_of(slot)).collect();
        }
        vec![self.size_of(&self.minimum_slots())]
    }

    pub fn minimum_slots(&self) -> Vec<WithShape<()>> {
        let open = self.open_slots();
        self.pick(&[], open.clone()).map_or(open, |(picked, _)| picked)
    }

    /// One entry for each declared slot whose member has not succeeded.
    pub fn open_slots(&self) -> Vec<WithShape<()>> {
        let open = |(shape, (_, slots)): (usize, &(_, Slots))| {
            let done = self.succeeded().filter(|other| *other == shape).count();
            std::iter::repeat_n((shape, ()), slots.declared - done)
        };
        self.shapes.iter().enumerate().flat_map(open).collect()
    }

    pub fn size_of<T>(&self, members: &[WithShape<T>]) -> Resources {
        members.iter().map(|(shape, _)| &self.shapes[*shape].0.requests).sum()
    }
}
