//! A gang: its declaration, and its members counted by class.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    Group, Membership, NodeName, Pod, PodName, QueueName, Resources, RoleName, Timestamp, Uid,
};

use super::equivalence::EquivalenceCounts;
use super::lifecycle::{Admission, MinimumCheck, PodCreation, RunHistory};
use super::{Horizon, Horizons, PodInfo, PoolId};

/// A member, ordered by rank.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Member {
    index: Option<u32>,
    created: Timestamp,
    name: PodName,
    pub uid: Uid,
}

impl Member {
    pub fn of(pod: &Pod) -> Self {
        Self {
            index: pod.index,
            created: pod.created,
            name: pod.name.clone(),
            uid: pod.uid.clone(),
        }
    }
}

/// Members that are interchangeable in standings: of one role, size and priority.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Class {
    pub precedence: Reverse<i32>,
    pub priority: Reverse<i32>,
    /// The earliest creation of any member it has had.
    pub since: Timestamp,
    pub role: RoleName,
    pub requests: Resources,
    /// The minimum that its members state.
    pub min: u32,
    /// The most members it has had at once. This is its demand, so that no budget moves when a
    /// victim dies.
    pub declared: usize,
    /// The members it has, victims included until they are seen to terminate.
    pub filled: usize,
    /// Those that succeeded, the retired ones included.
    pub succeeded: usize,
    /// Those that succeeded and were then deleted.
    pub retired: usize,
    /// How many slots were filled before an eviction, until as many are again.
    pub owed: usize,
    /// Those that the watch shows bound and alive.
    pub running: usize,
    pub bound: BTreeSet<Member>,
    pub claimed: BTreeSet<Member>,
    pub pending: BTreeSet<Member>,
    /// How many are placed in each pool, if the cluster has pools.
    pub pools: BTreeMap<PoolId, usize>,
    /// Of its pending members.
    pub equivalence_classes: EquivalenceCounts,
}

impl Class {
    /// Where its slots come among the gang's.
    pub(super) fn order(&self) -> impl Ord + use<'_> {
        (self.precedence, self.priority, self.since, &self.role, &self.requests, self.min)
    }

    pub fn placed(&self) -> usize {
        self.bound.len() + self.claimed.len()
    }

    /// Its bound members and then those with claimed room. Standings count them in this order.
    pub fn placed_members(&self) -> impl DoubleEndedIterator<Item = &Member> {
        self.bound.iter().chain(&self.claimed)
    }

    pub fn missing(&self) -> usize {
        self.declared - self.filled - self.retired
    }

    /// Its slots whose member has not succeeded.
    pub fn open(&self) -> usize {
        self.declared - self.succeeded
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gang {
    pub group: Option<Arc<Group>>,
    /// What its pods say.
    pub membership: Membership,
    pub pods: BTreeSet<Uid>,
    pub classes: Vec<Class>,
    /// How many members take room, and what they take, in all and in each pool.
    pub on_nodes: Horizons<usize>,
    pub taken: Horizons<Resources>,
    /// How many of its pods are terminating and not stuck.
    pub exiting: usize,
    /// Where a bind was refused. Until this clears, a member is placed only after a dry run.
    pub refused_at: Option<NodeName>,
    pub history: RunHistory,
    pub(super) minimum_check: MinimumCheck,
    pub(super) admission: Admission,
    pub(super) pod_creation: PodCreation,
}

/// A number of members for each class.
pub type Counts = Vec<usize>;

impl Gang {
    /// Its queue, once its declaration is known.
    pub fn queue(&self) -> Option<&QueueName> {
        match &self.membership {
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => Some(queue),
            _ => self.group.as_ref().map(|group| &group.queue),
        }
    }

    /// Each member is a gang of one.
    pub fn is_solo(&self) -> bool {
        matches!(self.membership, Membership::Solo { .. })
    }

    /// Whether its PodGroup, if it has one, asks only for what is implemented.
    pub fn is_supported(&self) -> bool {
        self.group.as_ref().is_none_or(|group| group.unsupported.is_none())
    }

    pub fn priority(&self) -> i32 {
        let highest = self.classes.iter().map(|class| class.priority.0).max();
        self.group.as_ref().and_then(|group| group.priority).or(highest).unwrap_or_default()
    }

    pub fn age(&self) -> Timestamp {
        let earliest = || self.classes.iter().map(|class| class.since).min();
        self.group.as_ref().map(|group| group.created).or_else(earliest).unwrap_or_default()
    }

    pub(super) fn class_of(&mut self, pod: &Pod) -> &mut Class {
        let fits = |c: &Class| {
            (c.precedence.0, c.priority.0, c.min) == (pod.precedence, pod.priority, pod.min)
                && (&c.role, &c.requests) == (&pod.role, &pod.requests)
        };
        let at = self.classes.iter().position(fits).unwrap_or(self.classes.len());
        if at == self.classes.len() {
            self.classes.push(Class {
                precedence: Reverse(pod.precedence),
                priority: Reverse(pod.priority),
                min: pod.min,
                since: pod.created,
                role: pod.role.clone(),
                requests: pod.requests.clone(),
                ..Class::default()
            });
        }
        &mut self.classes[at]
    }

    pub fn counts(&self, count: impl Fn(&Class) -> usize) -> Counts {
        self.classes.iter().map(count).collect()
    }

    pub fn total(&self, count: impl Fn(&Class) -> usize) -> usize {
        self.classes.iter().map(count).sum()
    }

    pub fn bound(&self) -> usize {
        self.total(|class| class.bound.len())
    }

    pub fn claimed(&self) -> usize {
        self.total(|class| class.claimed.len())
    }

    pub fn pending(&self) -> usize {
        self.total(|class| class.pending.len())
    }

    pub fn succeeded(&self) -> usize {
        self.total(|class| class.succeeded)
    }

    pub fn bound_members(&self) -> impl Iterator<Item = &Uid> {
        self.classes.iter().flat_map(|class| &class.bound).map(|member| &member.uid)
    }

    /// Whether some member takes room, now or later.
    pub fn takes_room(&self) -> bool {
        Horizon::BOTH.iter().any(|horizon| self.on_nodes[*horizon] > 0)
    }

    pub fn size(&self, counts: &[usize]) -> Resources {
        let mut size = Resources::NONE;
        for (class, count) in self.classes.iter().zip(counts) {
            size.add_times(&class.requests, *count);
        }
        size
    }

    /// What its queue is charged if its members take `taken`. Until one of them succeeds, that is
    /// at least what its group declared for the members that appear later.
    pub fn charge_for(&self, mut taken: Resources) -> Resources {
        if let Some(group) = &self.group
            && self.succeeded() == 0
        {
            taken.raise_to(&group.min_resources);
        }
        taken
    }

    pub fn charge(&self, horizon: Horizon) -> Resources {
        match self.on_nodes[horizon] {
            0 => Resources::NONE,
            _ => self.charge_for(self.taken[horizon].clone()),
        }
    }

    /// Whether it is charged for members that it has declared and does not have yet.
    pub fn has_promise(&self) -> bool {
        self.charge(Horizon::Later) != self.taken[Horizon::Later]
    }

    /// `size`, or what its group declares if that is more and it has slots to fill.
    pub fn with_promise(&self, size: Resources) -> Resources {
        if self.total(Class::open) > 0 { self.charge_for(size) } else { size }
    }

    /// Whether an unbound member may be given room.
    pub fn may_place(&self, info: &PodInfo) -> bool {
        info.is_unbound()
            && !info.pod.gated
            && info.pod.constraints.unsupported.is_none()
            && (info.passed_dry_run || self.refused_at.is_none())
    }

    /// Whether it can be sure which of its members are surplus.
    pub fn knows_its_minimum(&self) -> bool {
        self.minimum_check == MinimumCheck::Current
    }

    /// Its PodGroup has to be admitted, and that has not been sent.
    pub fn awaits_admission(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.awaits_admission)
            && self.admission == Admission::Idle
    }

    /// Its pods may exist, but its group is not seen to be admitted.
    pub fn is_early(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.awaits_admission) && self.bound() == 0
    }

    pub fn has_had_pods(&self) -> bool {
        self.pod_creation == PodCreation::Begun
    }
}
