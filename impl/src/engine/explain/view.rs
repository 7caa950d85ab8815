//! The engine's layers, as explanations see them: to read, or as copies to try things in.

use crate::engine::Settings;
use crate::engine::cache::{Cache, Horizon};
use crate::engine::placement::{Filters, Placement};
use crate::engine::preemption::Hold;
use crate::engine::queue::{LineMemo, Queues, Quota, Tree};

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub settings: &'a Settings,
    pub cache: &'a Cache,
    pub queues: &'a Queues,
    pub placement: &'a Placement,
    pub hold: &'a Hold,
}

/// Standings and packing make indexes catch up, so they are asked of copies.
pub(super) struct Scratch {
    pub queues: Queues,
    pub placement: Placement,
    pub lines: LineMemo,
}

impl<'a> View<'a> {
    pub fn quota(self) -> Quota<'a> {
        self.queues.quota(self.cache)
    }

    pub fn tree(self) -> &'a Tree {
        self.quota().tree()
    }

    /// The filters as they will be once leaving pods are gone.
    pub fn filters(self) -> &'a Filters {
        self.placement.filters(Horizon::Later)
    }

    pub fn scratch(self) -> Scratch {
        let (queues, placement) = (self.queues.clone(), self.placement.clone());
        Scratch { queues, placement, lines: LineMemo::default() }
    }
}
