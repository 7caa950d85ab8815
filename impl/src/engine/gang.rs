//! A gang's members, counted by class, and its minimum.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    Group, Membership, NodeName, Pod, PodName, QueueName, Resources, RoleName, Timestamp, Uid,
};

use super::entry::{Entry, Horizon, Horizons};
use super::sort::Sorts;

/// A member, ordered by rank.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Member {
    index: Option<u32>,
    name: PodName,
    pub uid: Uid,
}

impl Member {
    pub fn of(pod: &Pod) -> Self {
        Self { index: pod.index, name: pod.name.clone(), uid: pod.uid.clone() }
    }
}

/// Members that are interchangeable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub priority: Reverse<i32>,
    /// The earliest creation of any member it has had.
    pub since: Timestamp,
    pub role: RoleName,
    pub requests: Resources,
    /// The most members it has had at once. This is its demand, so that no budget moves when a
    /// victim dies.
    pub declared: usize,
    /// The members it has, victims included until they are seen to terminate.
    pub filled: usize,
    pub succeeded: usize,
    pub bound: BTreeSet<Member>,
    pub claimed: BTreeSet<Member>,
    pub pending: BTreeSet<Member>,
    /// Of its pending members.
    pub sorts: Sorts,
}

impl Class {
    /// Where its slots come among the gang's.
    pub fn order(&self) -> impl Ord + use<'_> {
        (self.priority, self.since, &self.role, &self.requests)
    }

    pub fn placed(&self) -> usize {
        self.bound.len() + self.claimed.len()
    }

    /// Its slots whose member has not succeeded.
    pub fn open(&self) -> usize {
        self.declared - self.succeeded
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Gang {
    pub group: Option<Arc<Group>>,
    /// What its pods say.
    pub membership: Membership,
    pub pods: BTreeSet<Uid>,
    pub classes: Vec<Class>,
    /// How many members take room, and what they take.
    pub seated: Horizons<usize>,
    pub taken: Horizons<Resources>,
    /// How many declared members were missing when its chores were last done.
    pub missing: usize,
    /// Where a bind was refused. Until this clears, a member is placed only after a dry run.
    pub refused_at: Option<NodeName>,
    /// It is released as soon as it is partial.
    pub overdue: bool,
    /// It has gained members while running, so its minimum may have been raised unseen.
    pub grown: bool,
    /// A fresh read of its group is in flight.
    pub confirming: bool,
    /// Its admission has been sent.
    pub admitting: bool,
}

/// A number of members for each class.
pub(super) type Counts = Vec<usize>;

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

    pub fn min(&self) -> usize {
        let min = match (&self.membership, &self.group) {
            (Membership::Labelled { min, .. }, _) => *min,
            (_, Some(group)) => group.min,
            (_, None) => 1,
        };
        min.max(1) as usize
    }

    pub fn priority(&self) -> i32 {
        let highest = self.classes.first().map(|class| class.priority.0);
        self.group.as_ref().and_then(|group| group.priority).or(highest).unwrap_or_default()
    }

    pub fn age(&self) -> Timestamp {
        let earliest = || self.classes.iter().map(|class| class.since).min();
        self.group.as_ref().map(|group| group.created).or_else(earliest).unwrap_or_default()
    }

    pub fn class_of(&mut self, pod: &Pod) -> &mut Class {
        let fits = |c: &Class| {
            c.priority.0 == pod.priority && c.role == pod.role && c.requests == pod.requests
        };
        let at = self.classes.iter().position(fits).unwrap_or(self.classes.len());
        if at == self.classes.len() {
            self.classes.push(Class {
                priority: Reverse(pod.priority),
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

    pub fn size(&self, counts: &[usize]) -> Resources {
        let mut size = Resources::NONE;
        self.classes
            .iter()
            .zip(counts)
            .for_each(|(class, count)| size.add_times(&class.requests, *count));
        size
    }

    /// The fewest of `offered` that bring the succeeded members and `have` to the minimum: what
    /// each role lacks, and then the earliest slots.
    pub fn complete(&self, have: impl Fn(&Class) -> usize, offered: &[usize]) -> Option<Counts> {
        let no_roles = BTreeMap::new();
        let roles = self.group.as_ref().map_or(&no_roles, |group| &group.role_min);
        // Volcano's controller lists every replica of a role unless told otherwise, and Volcano
        // then goes by the gang's minimum alone.
        let roles_bind = roles.values().map(|min| *min as usize).sum::<usize>() <= self.min();
        let mut taken = vec![0; offered.len()];
        let take = |taken: &mut Counts, role: Option<&RoleName>, min: usize| {
            let classes = || {
                self.classes
                    .iter()
                    .enumerate()
                    .filter(|(_, class)| role.is_none_or(|role| class.role == *role))
            };
            let mut lacking = min.saturating_sub(
                classes().map(|(at, class)| class.succeeded + have(class) + taken[at]).sum(),
            );
            for (at, _) in classes() {
                let more = lacking.min(offered[at] - taken[at]);
                taken[at] += more;
                lacking -= more;
            }
            lacking == 0
        };
        let mut roles = roles.iter().filter(|_| roles_bind);
        let enough = roles.all(|(role, min)| take(&mut taken, Some(role), *min as usize))
            && take(&mut taken, None, self.min());
        enough.then_some(taken)
    }

    /// Whether its succeeded and placed members are at the minimum.
    pub fn is_whole(&self) -> bool {
        self.is_solo() || self.complete(Class::placed, &self.counts(|_| 0)).is_some()
    }

    /// It holds room and is below its minimum, even with what it has claimed.
    pub fn is_partial(&self) -> bool {
        self.total(|class| class.bound.len()) > 0 && !self.is_whole()
    }

    /// What its queue is charged if its members take `taken`. Until one of them succeeds, that is
    /// at least what its group declared for the members that appear later.
    pub fn charge_for(&self, mut taken: Resources) -> Resources {
        if let Some(group) =
            self.group.as_ref().filter(|_| self.total(|class| class.succeeded) == 0)
        {
            taken.raise_to(&group.min_resources);
        }
        taken
    }

    pub fn charge(&self, horizon: Horizon) -> Resources {
        match self.seated[horizon] {
            0 => Resources::NONE,
            _ => self.charge_for(self.taken[horizon].clone()),
        }
    }

    /// Whether an unbound member may be given room.
    pub fn may_place(&self, entry: &Entry) -> bool {
        let pod = &entry.pod;
        entry.is_unbound()
            && !pod.gated
            && pod.constraints.unsupported.is_none()
            && (entry.vetted || self.refused_at.is_none())
    }
}
