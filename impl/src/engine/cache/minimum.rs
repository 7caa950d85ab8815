//! A gang's minimum: how many members it takes, and which.

use quiesce_api::{Membership, Resources, RoleName};

use super::gang::Counts;
use super::{Class, Gang};

impl Gang {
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

    /// Volcano's controller lists every replica of a role unless told otherwise, and Volcano then
    /// goes by the gang's minimum alone.
    fn role_minimums(&self) -> impl Iterator<Item = (&RoleName, usize)> {
        let roles = self.group.iter().flat_map(|group| &group.role_min);
        let roles = roles.map(|(role, min)| (role, *min as usize));
        let bind = roles.clone().map(|(_, min)| min).sum::<usize>() <= self.min();
        roles.filter(move |_| bind)
    }

    /// The classes of a role or else all of them, each with its position.
    fn classes_of(&self, role: Option<&RoleName>) -> impl Iterator<Item = (usize, &Class)> {
        let classes = self.classes.iter().enumerate();
        classes.filter(move |(_, class)| role.is_none_or(|role| class.role == *role))
    }

    /// How many more members it needs beside those that succeeded and `have`.
    pub fn lack(&self, have: impl Fn(usize, &Class) -> usize) -> usize {
        let count = |role: Option<&RoleName>| -> usize {
            self.classes_of(role).map(|(at, class)| class.succeeded + have(at, class)).sum()
        };
        let roles = self.role_minimums().map(|(role, min)| min.saturating_sub(count(Some(role))));
        roles.sum::<usize>().max(self.min().saturating_sub(count(None)))
    }

    /// The fewest of `offered` that bring the succeeded members and `have` to the minimum: what
    /// each role lacks, and then the earliest slots.
    pub fn complete(&self, have: impl Fn(&Class) -> usize, offered: &[usize]) -> Option<Counts> {
        let mut taken = vec![0; offered.len()];
        let roles = self.role_minimums().map(|(role, min)| (Some(role), min));
        for (role, min) in roles.chain([(None, self.min())]) {
            let count = |(at, class): (usize, &Class)| class.succeeded + have(class) + taken[at];
            let mut lacking = min.saturating_sub(self.classes_of(role).map(count).sum());
            for (at, _) in self.classes_of(role) {
                let more = lacking.min(offered[at] - taken[at]);
                taken[at] += more;
                lacking -= more;
            }
            if lacking > 0 {
                return None;
            }
        }
        Some(taken)
    }

    /// What it claims for, out of `offered`: all that its minimum lacks or, if it is degraded and
    /// they are too few, as much of that as there is.
    pub(super) fn needs(&self, offered: &[usize]) -> Option<Counts> {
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

    /// The classes with a pending member that would bring it nearer to its minimum.
    pub fn replacements(&self) -> Vec<usize> {
        let lack = |more| self.lack(|at, class| class.placed() + usize::from(Some(at) == more));
        let helps =
            |at: &usize| !self.classes[*at].pending.is_empty() && lack(Some(*at)) < lack(None);
        (0..self.classes.len()).filter(helps).collect()
    }

    /// How many placed members of each class make up its minimum.
    pub fn placed_minimum(&self) -> Counts {
        if self.is_solo() {
            return self.counts(|_| 0);
        }
        let placed = self.counts(Class::placed);
        self.complete(|_| 0, &placed).unwrap_or(placed)
    }

    /// What a member of a class, or else the minimum, counts for in standings. A minimum is fixed
    /// slots, whichever members make it up.
    pub fn unit_size(&self, class: Option<usize>) -> Resources {
        if let Some(class) = class {
            return self.classes[class].requests.clone();
        }
        self.size(&self.minimum_slots())
    }

    /// How many slots each class has in the minimum.
    pub(super) fn minimum_slots(&self) -> Counts {
        let open = self.counts(Class::open);
        self.complete(|_| 0, &open).unwrap_or(open)
    }

    /// The size of each minimum in its demand, and how many there are of that.
    pub fn minimums(&self) -> Vec<(Resources, usize)> {
        if !self.is_solo() {
            return vec![(self.unit_size(None), 1)];
        }
        let open = self.classes.iter().filter(|class| class.open() > 0);
        open.map(|class| (class.requests.clone(), class.open())).collect()
    }
}
