//! A gang's slots: how many members of each shape it has declared.
//!
//! Budgets and ranks must not move when a victim dies. So demand is the most members ever seen at
//! once, age is the earliest creation, and both last while a member is exiting or a victim is owed.

use std::cmp::Reverse;

use quiesce_api::{GangId, Pod, Resources, RoleName, Timestamp};

use super::history::History;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, fills_a_slot, is_alive};

/// What makes members interchangeable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shape {
    pub precedence: Reverse<i32>,
    pub priority: Reverse<i32>,
    pub role: RoleName,
    pub requests: Resources,
    pub min: u32,
}

impl Shape {
    pub fn of(pod: &Pod) -> Self {
        Self {
            precedence: Reverse(pod.precedence),
            priority: Reverse(pod.priority),
            role: pod.role.clone(),
            requests: pod.requests.clone(),
            min: pod.min,
        }
    }

    pub fn fits(&self, pod: &Pod) -> bool {
        (self.precedence.0, self.priority.0, &self.role, &self.requests, self.min)
            == (pod.precedence, pod.priority, &pod.role, &pod.requests, pod.min)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Slots {
    pub declared: usize,
    pub since: Timestamp,
    /// How many are filled by members that succeeded and were then deleted.
    pub retired: usize,
    /// How many were filled before an eviction, until as many are again.
    pub owed: usize,
}

impl History {
    pub fn is_owed(&self) -> bool {
        self.slots.values().any(|slots| slots.owed > 0)
    }

    pub(super) fn count_slots(&mut self, pods: &[&CachedPod]) {
        let members = || pods.iter().filter(|cached| fills_a_slot(&cached.pod));
        for cached in members() {
            match self.slots.iter_mut().find(|(shape, _)| shape.fits(&cached.pod)) {
                Some((_, slots)) => slots.since = slots.since.min(cached.pod.created),
                None => self.declare(&Shape::of(&cached.pod), cached.pod.created),
            }
        }
        for (shape, slots) in &mut self.slots {
            let of_shape = || members().filter(|cached| shape.fits(&cached.pod));
            slots.fill(of_shape().count(), of_shape().filter(|it| it.is_being_evicted()).count());
        }
        if !pods.iter().any(|cached| is_alive(&cached.pod)) {
            self.end_run(members().count());
        }
    }

    /// It has a member of this shape and age.
    pub fn declare(&mut self, shape: &Shape, since: Timestamp) {
        let slots = self.slots.entry(shape.clone()).or_insert(Slots { since, ..Slots::default() });
        slots.since = slots.since.min(since);
    }

    /// No member is alive. Successes belong to one run: if no slot is left open, the next under this
    /// name needs its whole minimum.
    pub fn end_run(&mut self, filled: usize) {
        if filled == self.slots.values().map(|slots| slots.declared - slots.retired).sum::<usize>()
        {
            self.slots.retain(|_, slots| {
                slots.declared -= std::mem::take(&mut slots.retired);
                slots.declared > 0
            });
        }
    }
}

impl Slots {
    /// So many are filled now, of which so many by pods that are being evicted.
    pub fn fill(&mut self, filled: usize, evicted: usize) {
        self.declared = self.declared.max(filled);
        self.retired = self.retired.min(self.declared - filled);
        // A pod that appears before a victim terminates is not its replacement.
        if self.owed > 0 {
            self.owed = self.owed.max(filled + self.retired);
        }
        if filled - evicted + self.retired >= self.owed {
            self.owed = 0;
        }
    }
}

impl Cache {
    /// Whether a gang has had more members than it has.
    pub fn misses_members(&self, gang: &GangId) -> bool {
        let slots = self.histories[gang].slots.values();
        let declared: usize = slots.map(|slots| slots.declared - slots.retired).sum();
        self.pods_of(gang).filter(|cached| fills_a_slot(&cached.pod)).count() < declared
    }

    /// Whether its missing members stay demand however long they take.
    pub fn keeps_demand(&self, gang: &GangId) -> bool {
        self.histories.get(gang).is_some_and(History::is_owed)
            || self.pods_of(gang).any(|cached| cached.pod.terminating && !cached.pod.stuck)
    }

    /// Counts a gang's demand and age afresh, from its pods and, if one is alive, its successes.
    pub fn forget(&mut self, gang: &GangId) {
        let Some(mut slots) = self.histories.get(gang).map(|it| it.slots.clone()) else { return };
        let goes_on = self.pods_of(gang).any(|cached| is_alive(&cached.pod));
        slots.retain(|shape, slots| {
            (slots.declared, slots.owed) = (self.filled(gang, shape) + slots.retired, 0);
            goes_on && slots.retired > 0
        });
        self.histories.entry(gang.clone()).or_default().slots = slots;
    }

    /// A member that had succeeded is deleted.
    pub fn retire(&mut self, pod: &Pod) {
        if let Some(slots) = self.slots_of(pod) {
            slots.retired += 1;
        }
    }

    /// A member is about to be evicted.
    pub fn expect_replacement(&mut self, pod: &Pod) {
        let filled = pod.gang().map_or(0, |gang| self.filled(gang, &Shape::of(pod)));
        if let Some(slots) = self.slots_of(pod) {
            slots.owed = slots.owed.max(filled + slots.retired);
        }
    }

    pub fn stop_expecting_replacements(&mut self, gang: &GangId) {
        let Some(history) = self.histories.get_mut(gang) else { return };
        for slots in history.slots.values_mut() {
            slots.owed = 0;
        }
    }

    fn filled(&self, gang: &GangId, shape: &Shape) -> usize {
        let filling = |cached: &&CachedPod| fills_a_slot(&cached.pod) && shape.fits(&cached.pod);
        self.pods_of(gang).filter(filling).count()
    }

    fn slots_of(&mut self, pod: &Pod) -> Option<&mut Slots> {
        self.histories.get_mut(pod.gang()?)?.slots.get_mut(&Shape::of(pod))
    }
}
