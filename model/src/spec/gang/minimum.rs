//! A gang's minimum: how many members it needs, and of which roles.

use quiesce_api::RoleName;

use super::{Gang, WithShape};
use crate::spec::cache::pod::CachedPod;

/// Those picked, and the rest.
type Split<T> = (Vec<WithShape<T>>, Vec<WithShape<T>>);

impl<'a> Gang<'a> {
    /// Whether these members, with those that succeeded, are at the minimum.
    pub fn is_whole(&self, members: &[WithShape<&CachedPod>]) -> bool {
        self.solo || self.shortfall(members) == 0
    }

    /// How many more members these, with those that succeeded, need to be at the minimum.
    pub fn shortfall(&self, members: &[WithShape<&CachedPod>]) -> usize {
        let have = || self.succeeded().chain(members.iter().map(|(shape, _)| *shape));
        let of =
            |role: &RoleName| have().filter(|shape| self.shapes[*shape].0.role == *role).count();
        let roles =
            self.role_minimums().into_iter().map(|(role, min)| min.saturating_sub(of(role)));
        roles.sum::<usize>().max(self.min.saturating_sub(have().count()))
    }

    /// How many of each role must be among the minimum.
    fn role_minimums(&self) -> Vec<(&'a RoleName, usize)> {
        let Some(group) = self.group else { return Vec::new() };
        let roles = group.role_min.iter().map(|(role, min)| (role, *min as usize));
        // As in Volcano, whose controller lists every replica here unless told otherwise.
        let exceeds_minimum = roles.clone().map(|(_, min)| min).sum::<usize>() > self.min;
        if exceeds_minimum { Vec::new() } else { roles.collect() }
    }

    /// Picks from `offered`, in order, the fewest that bring the succeeded members and `have` to
    /// the minimum: first what each role needs, then anyone. Returns the picked and the rest, or
    /// nothing if there are too few.
    pub fn pick<T>(
        &self,
        have: &[WithShape<&CachedPod>],
        offered: Vec<WithShape<T>>,
    ) -> Option<Split<T>> {
        let mut missing = self.role_minimums();
        let mut fill_role = |shape: usize| {
            let role = &self.shapes[shape].0.role;
            let open = missing.iter_mut().find(|(other, count)| *other == role && *count > 0);
            let Some((_, count)) = open else { return false };
            *count -= 1;
            true
        };
        let mut had = 0;
        for shape in self.succeeded().chain(have.iter().map(|(shape, _)| *shape)) {
            fill_role(shape);
            had += 1;
        }
        let (mut picked, mut rest): (Vec<_>, Vec<_>) =
            offered.into_iter().partition(|(shape, _)| fill_role(*shape));
        let of_any_role = self.min.saturating_sub(had + picked.len());
        if missing.iter().any(|(_, count)| *count > 0) || of_any_role > rest.len() {
            return None;
        }
        picked.extend(rest.drain(..of_any_role));
        Some((picked, rest))
    }

    /// What a starving gang claims for, out of `offered`: all that its minimum lacks or, if it is
    /// degraded and they are too few, as much of that as there is.
    pub fn needs(&self, offered: Vec<WithShape<&'a CachedPod>>) -> Vec<WithShape<&'a CachedPod>> {
        let mut members = self.placed();
        if let Some((picked, _)) = self.pick(&members, offered.clone()) {
            return picked;
        }
        let had = members.len();
        for member in offered.into_iter().filter(|_| self.is_degraded()) {
            let before = self.shortfall(&members);
            members.push(member);
            if self.shortfall(&members) == before {
                members.pop();
            }
        }
        members.split_off(had)
    }

    /// The pending members, each of which would bring it nearer to its minimum.
    pub fn replacements(&self) -> Vec<WithShape<&'a CachedPod>> {
        let placed = self.placed();
        let helps = |member: &WithShape<&'a CachedPod>| {
            member.1.is_pending()
                && member.1.claimed.is_none()
                && !member.1.pod.gated
                && self.shortfall(&[&placed[..], &[*member]].concat()) < self.shortfall(&placed)
        };
        self.members.iter().copied().filter(helps).collect()
    }
}
