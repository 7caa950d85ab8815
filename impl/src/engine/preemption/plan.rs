//! A large claimant's places while victims are reprieved.
//!
//! The places are counted on their nodes, so that a reprieve costs by the members that it displaces
//! and not by the gang. If the members are equal, no victim is missed that could be spared.

use std::collections::BTreeMap;

use quiesce_api::{NodeName, Place};

use super::Accounting;
use super::candidates::Candidate;
use crate::engine::cache::{Change, Horizon};
use crate::engine::placement::{KeepOff, Room};

#[derive(Default)]
pub(super) struct Plan(BTreeMap<NodeName, Vec<Place>>);

impl Plan {
    pub fn of(accounting: &mut Accounting, places: Vec<Place>) -> Self {
        let mut plan = Self::default();
        plan.add(accounting, places);
        plan
    }

    /// Whether the members make way for a unit that has just been put back. If not, they stay.
    pub fn makes_way(
        &mut self,
        accounting: &mut Accounting,
        unit: &Candidate,
        keep_off: KeepOff,
    ) -> bool {
        let nodes =
            unit.pods.iter().filter_map(|uid| accounting.cache().pod(uid).node(Horizon::Later));
        let former: Vec<Place> = nodes.filter_map(|node| self.0.remove(node)).flatten().collect();
        count(accounting, &former, Change::Remove);
        let stays = former.is_empty() || accounting.fits_at(&former, Room::Freeing, keep_off);
        let moved = if stays { None } else { accounting.repack(&former, keep_off) };
        let makes_way = stays || moved.is_some();
        self.add(accounting, moved.unwrap_or(former));
        makes_way
    }

    /// Takes the places off their nodes.
    pub fn into_places(self, accounting: &mut Accounting) -> Vec<Place> {
        let places: Vec<Place> = self.0.into_values().flatten().collect();
        count(accounting, &places, Change::Remove);
        places
    }

    fn add(&mut self, accounting: &mut Accounting, places: Vec<Place>) {
        count(accounting, &places, Change::Add);
        for place in places {
            self.0.entry(place.node.clone()).or_default().push(place);
        }
    }
}

fn count(accounting: &mut Accounting, places: &[Place], change: Change) {
    _ = accounting.update(|update| update.count_on_nodes(places, change));
}
