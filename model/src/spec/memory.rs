//! What outlives a gang's pods: its demand, its age, and whether it has run whole.
//!
//! Budgets and ranks must not move when a victim dies. So demand is the most members ever seen at
//! once, age is the earliest creation, and both last while a member is exiting or a victim is owed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{
    Demand, GangId, Membership, NodeName, Phase, Pod, Resources, RoleName, Timestamp, Uid,
};

use super::cache::{Cache, Known};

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Memory {
    pub membership: Membership,
    pub slots: BTreeMap<Shape, Slots>,
    /// Where a bind was refused. Until this clears, a member is placed only after a dry run.
    pub refused_at: Option<NodeName>,
    /// It has run whole, and some member has run ever since.
    pub ran: Option<Ran>,
    /// It may have run whole unseen, and gets the benefit of the doubt.
    pub presumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ran {
    /// Its minimum at the time.
    pub min: usize,
    /// The most members that have run or succeeded at once.
    pub members: usize,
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

/// Whether the pod occupies one of its gang's slots. A victim that exits with 0 does not.
pub(super) fn fills_a_slot(pod: &Pod) -> bool {
    !pod.terminating && pod.phase != Phase::Failed
}

pub(super) fn has_succeeded(pod: &Pod) -> bool {
    !pod.terminating && pod.phase == Phase::Succeeded
}

fn is_alive(pod: &Pod) -> bool {
    !pod.terminating && pod.phase == Phase::Active
}

/// The watch shows it bound and alive.
pub(super) fn runs(pod: &Pod) -> bool {
    is_alive(pod) && pod.node.is_some()
}

/// What there is of one shape.
#[derive(Clone, Copy, Default)]
struct Census {
    filled: usize,
    evicted: usize,
}

impl Cache {
    /// Brings the memories up to date with the pods.
    pub(super) fn remember(&mut self) {
        let mut members: BTreeMap<&GangId, Vec<&Known>> = BTreeMap::new();
        for known in self.pods.values() {
            if let Some(gang) = known.pod.gang() {
                members.entry(gang).or_default().push(known);
            }
        }
        for (id, members) in &members {
            let memory = self.memories.entry(GangId::clone(id)).or_default();
            memory.membership = members[members.len() - 1].pod.membership.clone();
        }
        self.served
            .extend(members.keys().copied().filter(|id| self.groups.contains_key(*id)).cloned());
        for (id, memory) in &mut self.memories {
            memory.count(members.get(id).map_or(&[], Vec::as_slice));
        }
        self.memories.retain(|id, memory| !memory.slots.is_empty() || members.contains_key(id));
        self.remember_runs();
        self.forgive_refusals();
    }

    fn remember_runs(&mut self) {
        let mut runs = Vec::new();
        for gang in self.gangs().iter().filter(|gang| !gang.solo) {
            let (running, before) = (gang.running(), gang.memory.ran);
            let is_whole = gang.is_whole(&running);
            if !running.is_empty() && (is_whole || gang.memory.presumed && before.is_none()) {
                let members = (running.len() + gang.succeeded().count()).max(gang.min);
                let members = members.max(before.map_or(0, |ran| ran.members));
                runs.push((gang.id.clone(), Ran { min: gang.min, members }));
            }
        }
        for (id, ran) in runs {
            self.memories.entry(id).or_default().ran = Some(ran);
        }
        for memory in self.memories.values_mut() {
            let solo = matches!(memory.membership, Membership::Solo { .. });
            memory.presumed &= memory.ran.is_none() && !solo;
        }
    }

    /// A refusal is forgiven once every slot is filled and every pending member has been vetted.
    fn forgive_refusals(&mut self) {
        let refused = self.memories.iter().filter(|(_, memory)| memory.refused_at.is_some());
        let doubted =
            |id: &GangId| self.pods_of(id).any(|known| known.is_pending() && !known.vetted);
        let forgiven: Vec<GangId> = refused
            .map(|(id, _)| id)
            .filter(|id| !self.misses_members(id) && !doubted(id))
            .cloned()
            .collect();
        for id in &forgiven {
            self.memories.entry(id.clone()).or_default().refused_at = None;
        }
        for known in self.pods.values_mut().filter(|known| known.vetted) {
            known.vetted =
                known.pod.gang().is_some_and(|id| self.memories[id].refused_at.is_some());
        }
    }

    /// Whether a gang has had more members than it has.
    pub fn misses_members(&self, gang: &GangId) -> bool {
        let slots = self.memories[gang].slots.values();
        let declared: usize = slots.map(|slots| slots.declared - slots.retired).sum();
        self.pods_of(gang).filter(|known| fills_a_slot(&known.pod)).count() < declared
    }

    /// Whether its missing members stay demand however long they take.
    pub fn keeps_demand(&self, gang: &GangId) -> bool {
        self.memories.get(gang).is_some_and(Memory::is_owed)
            || self.pods_of(gang).any(|known| known.pod.terminating && !known.pod.stuck)
    }

    fn filled(&self, gang: &GangId, shape: &Shape) -> usize {
        let filling = |known: &&Known| fills_a_slot(&known.pod) && shape.fits(&known.pod);
        self.pods_of(gang).filter(filling).count()
    }

    /// Counts a gang's demand and age afresh, from its pods and, if one is alive, its successes.
    pub fn forget(&mut self, gang: &GangId) {
        let Some(mut slots) = self.memories.get(gang).map(|it| it.slots.clone()) else { return };
        let goes_on = self.pods_of(gang).any(|known| is_alive(&known.pod));
        slots.retain(|shape, slots| {
            (slots.declared, slots.owed) = (self.filled(gang, shape) + slots.retired, 0);
            goes_on && slots.retired > 0
        });
        self.memories.entry(gang.clone()).or_default().slots = slots;
    }

    fn slots_of(&mut self, pod: &Pod) -> Option<&mut Slots> {
        self.memories.get_mut(pod.gang()?)?.slots.get_mut(&Shape::of(pod))
    }

    /// A member that had succeeded is deleted.
    pub(super) fn retire(&mut self, pod: &Pod) {
        if let Some(slots) = self.slots_of(pod) {
            slots.retired += 1;
        }
    }

    /// A member is about to be evicted.
    pub(super) fn owe(&mut self, pod: &Pod) {
        let filled = pod.gang().map_or(0, |gang| self.filled(gang, &Shape::of(pod)));
        if let Some(slots) = self.slots_of(pod) {
            slots.owed = slots.owed.max(filled + slots.retired);
        }
    }

    /// In the first list, an exiting pod may be a predecessor's victim. It counts unless a pending
    /// one could be its replacement, or the record says how many there were.
    pub(super) fn count_exiting(&mut self) {
        for exiting in self.pods.values().map(|known| &known.pod).filter(|pod| pod.terminating) {
            let Some(gang) = exiting.gang() else { continue };
            let shape = Shape::of(exiting);
            let count = |which: fn(&Pod) -> bool| {
                let pods = self.pods.values().map(|known| &known.pod);
                pods.filter(|pod| pod.gang() == Some(gang) && shape.fits(pod) && which(pod)).count()
            };
            let pending = count(|pod| is_alive(pod) && pod.node.is_none());
            let all = count(fills_a_slot) + count(|pod| pod.terminating).saturating_sub(pending);
            let new = Slots { since: exiting.created, ..Slots::default() };
            let slots = self.memories.entry(gang.clone()).or_default().slots.entry(shape);
            let slots = slots.or_insert(new);
            if slots.owed == 0 {
                slots.declared = slots.declared.max(all);
                slots.since = slots.since.min(exiting.created);
            }
        }
    }

    /// A predecessor's start has not run whole if one of its binds never landed.
    pub(super) fn find_cut_starts(&mut self) {
        for (id, memory) in &mut self.memories {
            let members = || self.pods.values().filter(|known| known.pod.gang() == Some(id));
            let mut fellows =
                members().filter(|it| runs(&it.pod)).flat_map(|it| &it.pod.bound_with);
            let waits =
                |uid: &Uid| members().any(|known| known.pod.uid == *uid && known.is_pending());
            memory.presumed &= !fellows.any(waits);
        }
    }

    /// A list hides what happened since the watch broke, so a gang whose binds have all ended may
    /// have run whole.
    pub(super) fn presume_runs(&mut self) {
        for (id, memory) in &mut self.memories {
            let mut members = self.pods.values().filter(|known| known.pod.gang() == Some(id));
            let starts = members.any(|known| known.binding.is_some() || known.claimed.is_some());
            memory.presumed |= !starts && memory.refused_at.is_none();
        }
    }

    /// The demand of the gangs that are owed a victim.
    pub fn record(&self) -> Vec<Demand> {
        let mut record = Vec::new();
        for memory in self.memories.values().filter(|memory| memory.is_owed()) {
            let owed = memory.slots.iter().filter(|(_, slots)| slots.owed > 0);
            record.extend(owed.map(|(shape, slots)| Demand {
                membership: memory.membership.clone(),
                min: shape.min,
                role: shape.role.clone(),
                priority: shape.priority.0,
                precedence: shape.precedence.0,
                requests: shape.requests.clone(),
                since: slots.since,
                members: slots.owed as u32,
                retired: slots.retired as u32,
            }));
        }
        record
    }

    pub(super) fn recall(&mut self, demand: &Demand) {
        let Some(gang) = demand.membership.gang() else { return };
        let memory = self.memories.entry(gang.clone()).or_default();
        memory.membership = demand.membership.clone();
        let (members, retired) = (demand.members as usize, demand.retired as usize);
        let slots = Slots { declared: members, since: demand.since, retired, owed: members };
        memory.slots.insert(Shape::of(&demand.member()), slots);
    }

    /// Once one of an owner's pods has been put into a group, the others count as members too.
    /// They would otherwise start alone, or evict their own gang.
    pub(super) fn adopted(&self, pod: &Arc<Pod>) -> Arc<Pod> {
        match pod.gang().and_then(|gang| self.adoptions.get(gang)) {
            Some(gang) if !matches!(pod.membership, Membership::Group { .. }) => {
                let membership = Membership::Group { gang: gang.clone() };
                Arc::new(Pod { membership, ..Pod::clone(pod) })
            }
            _ => pod.clone(),
        }
    }

    pub(super) fn learn_adoption(&mut self, before: &Membership, after: &Membership) {
        let (Membership::Solo { gang: old, .. } | Membership::Labelled { gang: old, .. }) = before
        else {
            return;
        };
        let Membership::Group { gang } = after else { return };
        if old != gang {
            self.adoptions.insert(old.clone(), gang.clone());
            self.memories.remove(old);
            let pods: Vec<_> = self.pods_of(old).map(|known| self.adopted(&known.pod)).collect();
            for pod in pods {
                self.pods.entry(pod.uid.clone()).and_modify(|known| known.pod = pod);
            }
        }
    }
}

impl Memory {
    fn is_owed(&self) -> bool {
        self.slots.values().any(|slots| slots.owed > 0)
    }

    fn count(&mut self, members: &[&Known]) {
        let mut present: BTreeMap<Shape, Census> = BTreeMap::new();
        for known in members.iter().filter(|known| fills_a_slot(&known.pod)) {
            let (shape, since) = (Shape::of(&known.pod), known.pod.created);
            let slots = self.slots.entry(shape.clone());
            let slots = slots.or_insert(Slots { since, ..Slots::default() });
            slots.since = slots.since.min(since);
            let census = present.entry(shape).or_default();
            census.filled += 1;
            census.evicted += usize::from(known.is_being_evicted());
        }
        for (shape, slots) in &mut self.slots {
            let Census { filled, evicted } = present.get(shape).copied().unwrap_or_default();
            slots.declared = slots.declared.max(filled);
            slots.retired = slots.retired.min(slots.declared - filled);
            // A pod that appears before a victim terminates is not its replacement.
            if slots.owed > 0 {
                slots.owed = slots.owed.max(filled + slots.retired);
            }
            if filled - evicted + slots.retired >= slots.owed {
                slots.owed = 0;
            }
        }
        // Successes belong to one run. The next under this name needs its whole minimum.
        let filled: usize = present.values().map(|census| census.filled).sum();
        let slots: usize = self.slots.values().map(|slots| slots.declared - slots.retired).sum();
        if filled == slots && !members.iter().any(|known| is_alive(&known.pod)) {
            self.slots.retain(|_, slots| {
                slots.declared -= std::mem::take(&mut slots.retired);
                slots.declared > 0
            });
        }
        if !members.iter().any(|known| runs(&known.pod)) {
            (self.ran, self.presumed) = (None, false);
        }
    }
}
