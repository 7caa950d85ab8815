//! A gang's members, counted by class, and its minimum.

use std::cmp::Reverse;
use std::collections::BTreeSet;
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

/// Members that are interchangeable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Class {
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
    /// Of its pending members.
    pub sorts: Sorts,
}

impl Class {
    /// Where its slots come among the gang's.
    pub fn order(&self) -> impl Ord + use<'_> {
        (self.precedence, self.priority, self.since, &self.role, &self.requests, self.min)
    }

    pub fn placed(&self) -> usize {
        self.bound.len() + self.claimed.len()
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
    /// How many of its pods are terminating and not stuck.
    pub exiting: usize,
    /// It has run whole, and some member has run ever since.
    pub ran: Option<Ran>,
    /// It may have run whole unseen, and gets the benefit of the doubt.
    pub presumed: bool,
    /// It has grown past its minimum while running, so that may have been raised unseen.
    pub grown: bool,
    /// A fresh read of its group is in flight.
    pub confirming: bool,
    /// Its admission has been sent.
    pub admitting: bool,
    /// It has had pods since its group last awaited admission.
    pub served: bool,
    /// Its timer of grace, if set, runs towards a release.
    pub releasing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ran {
    /// Its minimum at the time.
    pub min: usize,
    /// The most members that have run or succeeded at once.
    pub members: usize,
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
        // What its present members state or, while it has none, what its last ones did.
        let stated = self.classes.iter().map(|class| (class.filled > 0, class.min)).max();
        min.max(stated.map_or(0, |(_, min)| min)).max(1) as usize
    }

    pub fn priority(&self) -> i32 {
        let highest = self.classes.iter().map(|class| class.priority.0).max();
        self.group.as_ref().and_then(|group| group.priority).or(highest).unwrap_or_default()
    }

    pub fn age(&self) -> Timestamp {
        let earliest = || self.classes.iter().map(|class| class.since).min();
        self.group.as_ref().map(|group| group.created).or_else(earliest).unwrap_or_default()
    }

    pub fn class_of(&mut self, pod: &Pod) -> &mut Class {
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

    pub fn size(&self, counts: &[usize]) -> Resources {
        let mut size = Resources::NONE;
        self.classes
            .iter()
            .zip(counts)
            .for_each(|(class, count)| size.add_times(&class.requests, *count));
        size
    }

    /// Volcano's controller lists every replica of a role unless told otherwise, and Volcano then
    /// goes by the gang's minimum alone.
    fn role_minimums(&self) -> impl Iterator<Item = (&RoleName, usize)> {
        let roles = self.group.iter().flat_map(|group| &group.role_min);
        let roles = roles.map(|(role, min)| (role, *min as usize));
        let bind = roles.clone().map(|(_, min)| min).sum::<usize>() <= self.min();
        roles.filter(move |_| bind)
    }

    /// How many more members it needs beside those that succeeded and `have`.
    pub fn lack(&self, have: impl Fn(usize, &Class) -> usize) -> usize {
        let count = |role: Option<&RoleName>| -> usize {
            let classes = self.classes.iter().enumerate();
            let classes = classes.filter(|(_, class)| role.is_none_or(|role| class.role == *role));
            classes.map(|(at, class)| class.succeeded + have(at, class)).sum()
        };
        let roles = self.role_minimums().map(|(role, min)| min.saturating_sub(count(Some(role))));
        roles.sum::<usize>().max(self.min().saturating_sub(count(None)))
    }

    /// The fewest of `offered` that bring the succeeded members and `have` to the minimum: what
    /// each role lacks, and then the earliest slots.
    pub fn complete(&self, have: impl Fn(&Class) -> usize, offered: &[usize]) -> Option<Counts> {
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
        let enough = self.role_minimums().all(|(role, min)| take(&mut taken, Some(role), min))
            && take(&mut taken, None, self.min());
        enough.then_some(taken)
    }

    /// Whether its succeeded and placed members are at the minimum.
    pub fn is_whole(&self) -> bool {
        self.is_solo() || self.lack(|_, class| class.placed()) == 0
    }

    /// It holds room and is below its minimum, even with what it has claimed.
    pub fn is_partial(&self) -> bool {
        self.total(|class| class.bound.len()) > 0 && !self.is_whole()
    }

    /// It has run whole and lost a member, so each replacement may start by itself. What a raised
    /// minimum asks for beyond that starts together.
    pub fn is_degraded(&self) -> bool {
        self.ran.is_some_and(|ran| {
            let bound = self.total(|class| class.bound.len());
            (self.min() <= ran.min || bound + self.total(|class| class.succeeded) < ran.min)
                && bound > 0
                && self.lack(|_, class| class.bound.len()) > 0
        })
    }

    /// What it claims for, out of `offered`: all that its minimum lacks or, if it is degraded and
    /// they are too few, as much of that as there is.
    pub fn needs(&self, offered: &[usize]) -> Option<Counts> {
        self.complete(Class::placed, offered).or_else(|| {
            let mut taken = self.is_degraded().then(|| vec![0; offered.len()])?;
            let lack = |taken: &[usize]| self.lack(|at, class| class.placed() + taken[at]);
            for (at, offered) in offered.iter().enumerate() {
                // Each member of a class helps by one, until none does.
                let before = lack(&taken);
                taken[at] = *offered;
                taken[at] = before - lack(&taken);
            }
            Some(taken)
        })
    }

    /// It runs, with fewer members than it has had.
    pub fn lost_a_member(&self) -> bool {
        self.ran.is_some_and(|ran| {
            let bound = self.total(|class| class.bound.len());
            bound > 0 && bound + self.total(|class| class.succeeded) < ran.members
                || self.is_degraded()
        })
    }

    /// The classes with a pending member that would bring it nearer to its minimum.
    pub fn replacements(&self) -> Vec<usize> {
        let lack = |more| self.lack(|at, class| class.placed() + usize::from(Some(at) == more));
        let helps =
            |at: &usize| !self.classes[*at].pending.is_empty() && lack(Some(*at)) < lack(None);
        (0..self.classes.len()).filter(helps).collect()
    }

    /// `size`, or what its group declares if that is more and it has slots to fill.
    pub fn with_promise(&self, size: Resources) -> Resources {
        if self.total(Class::open) > 0 { self.charge_for(size) } else { size }
    }

    /// The size of each minimum in its demand, and how many there are of that.
    pub fn minimums(&self) -> Vec<(Resources, usize)> {
        if !self.is_solo() {
            return vec![(self.unit_size(None), 1)];
        }
        let open = self.classes.iter().filter(|class| class.open() > 0);
        open.map(|class| (class.requests.clone(), class.open())).collect()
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
