//! The gang machine: who belongs together, what the minimum is, and who may start.

use std::collections::BTreeMap;

use quiesce_api::{GangId, Group, Membership, PodRef, QueueName, Resources, RoleName, Timestamp};

use super::cache::{Cache, Known, When};
use super::memory::{Memory, Shape, Slots, fills_a_slot, has_succeeded, runs};

/// A gang whose declaration is known.
pub(crate) struct Gang<'a> {
    pub id: &'a GangId,
    pub queue: &'a QueueName,
    pub priority: i32,
    pub age: Timestamp,
    /// Each member is a minimum of its own.
    pub solo: bool,
    pub min: usize,
    pub group: Option<&'a Group>,
    pub memory: &'a Memory,
    /// In slot order.
    pub shapes: Vec<(&'a Shape, Slots)>,
    /// Those that fill a slot, in slot order, each with the position of its shape.
    pub members: Vec<(usize, &'a Known)>,
}

/// Pending members that would be placed together.
#[derive(Clone, Debug)]
pub(crate) struct Want {
    pub pods: Vec<PodRef>,
    /// They are what a minimum lacks, so they may claim.
    pub starving: bool,
}

impl Cache {
    pub fn pods_of<'a>(&'a self, gang: &'a GangId) -> impl Iterator<Item = &'a Known> {
        self.pods.values().filter(move |known| known.pod.gang() == Some(gang))
    }

    pub fn gangs(&self) -> Vec<Gang<'_>> {
        let mut members: BTreeMap<&GangId, Vec<&Known>> = BTreeMap::new();
        for known in self.pods.values() {
            known
                .pod
                .gang()
                .into_iter()
                .for_each(|gang| members.entry(gang).or_default().push(known));
        }
        self.memories
            .keys()
            .filter_map(|id| self.assemble(id, members.remove(id).unwrap_or_default()))
            .collect()
    }

    pub fn gang_of(&self, pod: &PodRef) -> Option<Gang<'_>> {
        let id = self.pods.get(&pod.uid)?.pod.gang()?;
        self.assemble(id, self.pods_of(id).collect())
    }

    /// The queue that a gang is charged to.
    pub fn queue_of(&self, gang: &GangId) -> Option<&QueueName> {
        match &self.memories.get(gang)?.membership {
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => Some(queue),
            _ => self.groups.get(gang).map(|group| &group.queue),
        }
    }

    fn assemble<'a>(&'a self, id: &'a GangId, pods: Vec<&'a Known>) -> Option<Gang<'a>> {
        let (memory, queue) = (self.memories.get(id)?, self.queue_of(id)?);
        let (group, min) = match memory.membership {
            Membership::Group { .. } => {
                self.groups.get(id).map(|group| (Some(&**group), group.min))?
            }
            Membership::Labelled { min, .. } => (None, min),
            _ => (None, 1),
        };
        let mut shapes: Vec<_> =
            memory.slots.iter().map(|(shape, slots)| (shape, *slots)).collect();
        shapes.sort_by_key(|(shape, slots)| (shape.precedence, shape.priority, slots.since));
        let position = |known: &Known| shapes.iter().position(|(shape, _)| shape.fits(&known.pod));
        let filling = pods.into_iter().filter(|known| fills_a_slot(&known.pod));
        let mut members: Vec<_> =
            filling.filter_map(|known| Some((position(known)?, known))).collect();
        members.sort_by_key(|(shape, known)| {
            (*shape, known.claimed.is_some(), known.pod.index, known.pod.created, &known.pod.name)
        });
        let highest = shapes.iter().map(|(shape, _)| shape.priority.0).max();
        // What its present members state or, while it has none, what its last ones did.
        let stated = members.iter().map(|(_, known)| known.pod.min).max();
        let stated = stated.or(shapes.iter().map(|(shape, _)| shape.min).max());
        let earliest = shapes.iter().map(|(_, slots)| slots.since).min();
        Some(Gang {
            id,
            queue,
            priority: group.and_then(|group| group.priority).or(highest).unwrap_or_default(),
            age: group.map(|group| group.created).or(earliest).unwrap_or_default(),
            solo: matches!(memory.membership, Membership::Solo { .. }),
            min: min.max(stated.unwrap_or(0)).max(1) as usize,
            group,
            memory,
            shapes,
            members,
        })
    }

    /// Everything that waits and may start, if it finds room.
    pub fn wants(&self) -> Vec<Want> {
        self.gangs().iter().filter(|gang| self.lets_start(gang)).flat_map(Gang::wants).collect()
    }
}

/// A member, by the position of its shape, and whatever goes with it.
pub(crate) type Of<T> = (usize, T);

/// Those picked, and the rest.
type Split<T> = (Vec<Of<T>>, Vec<Of<T>>);

impl<'a> Gang<'a> {
    /// Members that are bound, being bound or have claimed room, and are not leaving.
    pub fn placed(&self) -> Vec<Of<&'a Known>> {
        self.members
            .iter()
            .copied()
            .filter(|(_, known)| known.seat(When::Later).is_some())
            .collect()
    }

    /// The placed members without those that only claim.
    pub fn bound(&self) -> Vec<Of<&'a Known>> {
        self.placed().into_iter().filter(|(_, known)| known.claimed.is_none()).collect()
    }

    /// The members that the watch shows bound.
    pub fn running(&self) -> Vec<Of<&'a Known>> {
        self.members.iter().copied().filter(|(_, known)| runs(&known.pod)).collect()
    }

    /// The shape of each member that has succeeded, whether or not its pod is still there.
    pub fn succeeded(&self) -> impl Iterator<Item = usize> {
        let present = self.members.iter().filter(|(_, known)| has_succeeded(&known.pod));
        let retired = self.shapes.iter().enumerate();
        let retired = retired.flat_map(|(at, (_, slots))| std::iter::repeat_n(at, slots.retired));
        present.map(|(shape, _)| *shape).chain(retired)
    }

    /// How many of each role must be among the minimum.
    fn role_minimums(&self) -> BTreeMap<&'a RoleName, usize> {
        let roles = self.group.into_iter().flat_map(|group| &group.role_min);
        let roles: BTreeMap<_, _> = roles.map(|(role, min)| (role, *min as usize)).collect();
        // As in Volcano, whose controller lists every replica here unless told otherwise.
        if roles.values().sum::<usize>() > self.min { BTreeMap::new() } else { roles }
    }

    /// How many more members these, with those that succeeded, need to be at the minimum.
    pub fn lack(&self, members: &[Of<&Known>]) -> usize {
        let have = || self.succeeded().chain(members.iter().map(|(shape, _)| *shape));
        let of =
            |role: &RoleName| have().filter(|shape| self.shapes[*shape].0.role == *role).count();
        let roles =
            self.role_minimums().into_iter().map(|(role, min)| min.saturating_sub(of(role)));
        roles.sum::<usize>().max(self.min.saturating_sub(have().count()))
    }

    /// Picks from `offered`, in order, the fewest that bring the succeeded members and `have` to
    /// the minimum: first what each role needs, then anyone. Returns the picked and the rest, or
    /// nothing if there are too few.
    pub fn pick<T>(&self, have: &[Of<&Known>], offered: Vec<Of<T>>) -> Option<Split<T>> {
        let role = |shape: usize| &self.shapes[shape].0.role;
        let mut short = self.role_minimums();
        let mut wanted_by_role = |shape: usize| {
            short.get_mut(role(shape)).filter(|n| **n > 0).map(|n| *n -= 1).is_some()
        };
        let had = self
            .succeeded()
            .chain(have.iter().map(|(shape, _)| *shape))
            .map(&mut wanted_by_role)
            .collect::<Vec<_>>();
        let (mut picked, mut rest): (Vec<_>, Vec<_>) =
            offered.into_iter().partition(|(shape, _)| wanted_by_role(*shape));
        let anyone = self.min.saturating_sub(had.len() + picked.len());
        if short.values().any(|short| *short > 0) || anyone > rest.len() {
            return None;
        }
        picked.extend(rest.drain(..anyone));
        Some((picked, rest))
    }

    /// Whether these members, with those that succeeded, are at the minimum.
    pub fn is_whole(&self, members: &[Of<&Known>]) -> bool {
        self.solo || self.lack(members) == 0
    }

    /// It holds room and is below its minimum, even with what it has claimed.
    pub fn is_partial(&self) -> bool {
        !self.bound().is_empty() && !self.is_whole(&self.placed())
    }

    /// It has run whole and lost a member, so each replacement may start by itself. What a raised
    /// minimum asks for beyond that starts together.
    pub fn is_degraded(&self) -> bool {
        self.memory.ran.is_some_and(|ran| {
            let bound = self.bound();
            let has_lost = self.min <= ran.min || bound.len() + self.succeeded().count() < ran.min;
            has_lost && !bound.is_empty() && !self.is_whole(&bound)
        })
    }

    /// What a starving gang claims for, out of `offered`: all that its minimum lacks or, if it is
    /// degraded and they are too few, as much of that as there is.
    pub fn needs(&self, offered: Vec<Of<&'a Known>>) -> Vec<Of<&'a Known>> {
        let mut members = self.placed();
        if let Some((picked, _)) = self.pick(&members, offered.clone()) {
            return picked;
        }
        let had = members.len();
        for member in offered.into_iter().filter(|_| self.is_degraded()) {
            let before = self.lack(&members);
            members.push(member);
            if self.lack(&members) == before {
                members.pop();
            }
        }
        members.split_off(had)
    }

    /// It runs, with fewer members than it has had.
    pub fn lost_a_member(&self) -> bool {
        self.memory.ran.is_some_and(|ran| {
            let bound = self.bound().len();
            bound > 0 && bound + self.succeeded().count() < ran.members || self.is_degraded()
        })
    }

    /// The pending members, each of which would bring it nearer to its minimum.
    pub fn replacements(&self) -> Vec<Of<&'a Known>> {
        let placed = self.placed();
        let helps = |member: &Of<&'a Known>| {
            member.1.is_pending()
                && member.1.claimed.is_none()
                && !member.1.pod.gated
                && self.lack(&[&placed[..], &[*member]].concat()) < self.lack(&placed)
        };
        self.members.iter().copied().filter(helps).collect()
    }

    /// What its group declares for members that appear later. That ends once one has succeeded.
    pub fn promise(&self) -> Option<&'a Resources> {
        self.group.map(|group| &group.min_resources).filter(|_| self.succeeded().next().is_none())
    }

    /// What it counts for when the cluster is shared out.
    pub fn demand(&self) -> Resources {
        let open = self.open_slots();
        let mut demand = self.size_of(&open);
        if let Some(promise) = self.promise().filter(|_| !open.is_empty()) {
            demand.raise_to(promise);
        }
        demand
    }

    /// The size of each minimum in its demand. It is that of fixed slots, whichever members make
    /// it up.
    pub fn minimums(&self) -> Vec<Resources> {
        let open = self.open_slots();
        if self.solo {
            return open.chunks(1).map(|slot| self.size_of(slot)).collect();
        }
        vec![self.size_of(&self.pick(&[], open.clone()).map_or(open, |(picked, _)| picked))]
    }

    /// One entry for each declared slot whose member has not succeeded.
    pub fn open_slots(&self) -> Vec<Of<()>> {
        let open = |(shape, (_, slots)): (usize, &(_, Slots))| {
            let done = self.succeeded().filter(|other| *other == shape).count();
            std::iter::repeat_n((shape, ()), slots.declared - done)
        };
        self.shapes.iter().enumerate().flat_map(open).collect()
    }

    pub fn size_of<T>(&self, members: &[Of<T>]) -> Resources {
        members.iter().map(|(shape, _)| &self.shapes[*shape].0.requests).sum()
    }

    /// Whether a pending member may be placed.
    pub fn may_place(&self, known: &Known) -> bool {
        let trusted = self.memory.refused_at.is_none() || known.vetted;
        known.is_pending()
            && trusted
            && !known.pod.gated
            && known.pod.constraints.unsupported.is_none()
    }

    /// The sets of members for which room is claimed, each of which is bound together.
    pub fn claims(&self) -> Vec<Vec<&'a Known>> {
        let claimed: Vec<_> =
            self.members.iter().map(|(_, known)| *known).filter(|k| k.claimed.is_some()).collect();
        claimed.chunks(if self.solo { 1 } else { usize::MAX }).map(<[_]>::to_vec).collect()
    }

    fn wants(&self) -> Vec<Want> {
        let ready = |(_, known): &Of<&Known>| self.may_place(known) && known.claimed.is_none();
        let waiting: Vec<_> = self.members.iter().copied().filter(ready).collect();
        let want = |members: &[Of<&Known>], starving| Want {
            pods: members.iter().map(|(_, known)| known.pod.reference()).collect(),
            starving,
        };
        if !self.solo && !self.claims().is_empty() {
            Vec::new()
        } else if self.is_whole(&self.placed()) {
            waiting.chunks(1).map(|member| want(member, self.solo)).collect()
        } else {
            let all =
                Some(self.needs(waiting)).filter(|it| !it.is_empty()).map(|it| want(&it, true));
            let mut singles = if self.is_degraded() { self.replacements() } else { Vec::new() };
            singles.retain(ready);
            all.into_iter().chain(singles.chunks(1).map(|member| want(member, false))).collect()
        }
    }
}
