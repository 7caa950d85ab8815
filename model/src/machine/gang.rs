//! The gang machine: who belongs together, what the minimum is, and who may start.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quiesce_api::{
    GangId, Group, Membership, NodeName, Phase, Pod, PodRef, QueueName, Resources, RoleName,
    Timestamp,
};

use super::cache::{Cache, Known, When};

/// What makes members interchangeable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shape {
    priority: Reverse<i32>,
    role: RoleName,
    pub requests: Resources,
}

impl Shape {
    fn of(pod: &Pod) -> Self {
        Self {
            priority: Reverse(pod.priority),
            role: pod.role.clone(),
            requests: pod.requests.clone(),
        }
    }

    fn fits(&self, pod: &Pod) -> bool {
        (self.priority.0, &self.role, &self.requests) == (pod.priority, &pod.role, &pod.requests)
    }
}

/// What outlives a gang's pods. Budgets and ranks must not move when a victim dies, so demand is
/// the most members ever seen at once, and age the earliest creation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Memory {
    membership: Membership,
    pub slots: BTreeMap<Shape, Slots>,
    /// Where a bind was refused. Until this clears, a member is placed only after a dry run.
    pub refused_at: Option<NodeName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slots {
    pub declared: usize,
    since: Timestamp,
}

/// Whether the pod occupies one of its gang's slots.
fn fills_a_slot(pod: &Pod) -> bool {
    pod.phase == Phase::Succeeded || pod.phase == Phase::Active && !pod.terminating
}

/// A gang whose declaration is known.
pub(crate) struct Gang<'a> {
    pub id: &'a GangId,
    pub queue: &'a QueueName,
    pub priority: i32,
    pub age: Timestamp,
    /// Each member is a minimum of its own.
    pub solo: bool,
    min: usize,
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
    /// They make up a minimum, so they may claim.
    pub starving: bool,
}

impl Cache {
    /// Brings the memories up to date with the pods.
    pub(super) fn remember(&mut self) {
        let mut present: BTreeMap<(&GangId, Shape), Slots> = BTreeMap::new();
        for pod in self.pods.values().map(|known| &known.pod) {
            let Some(gang) = pod.gang() else { continue };
            self.memories.entry(gang.clone()).or_default().membership = pod.membership.clone();
            if fills_a_slot(pod) {
                let empty = Slots { declared: 0, since: pod.created };
                let slots = present.entry((gang, Shape::of(pod))).or_insert(empty);
                *slots =
                    Slots { declared: slots.declared + 1, since: slots.since.min(pod.created) };
            }
        }
        for ((gang, shape), now) in present {
            let slots =
                self.memories.entry(gang.clone()).or_default().slots.entry(shape).or_insert(now);
            *slots = Slots {
                declared: slots.declared.max(now.declared),
                since: slots.since.min(now.since),
            };
        }
        let pods = &self.pods;
        self.memories
            .retain(|id, m| !m.slots.is_empty() || pods.values().any(|k| k.pod.gang() == Some(id)));

        // A refusal is forgiven once every slot is filled and every pending member has been vetted.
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

    pub fn pods_of<'a>(&'a self, gang: &'a GangId) -> impl Iterator<Item = &'a Known> {
        self.pods.values().filter(move |known| known.pod.gang() == Some(gang))
    }

    /// Whether a gang has had more members than it has.
    pub fn misses_members(&self, gang: &GangId) -> bool {
        let declared: usize = self.memories[gang].slots.values().map(|slots| slots.declared).sum();
        self.pods_of(gang).filter(|known| fills_a_slot(&known.pod)).count() < declared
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
        shapes.sort_by_key(|(shape, slots)| (shape.priority, slots.since));
        let position = |known: &Known| shapes.iter().position(|(shape, _)| shape.fits(&known.pod));
        let filling = pods.into_iter().filter(|known| fills_a_slot(&known.pod));
        let mut members: Vec<_> =
            filling.filter_map(|known| Some((position(known)?, known))).collect();
        members.sort_by_key(|(shape, known)| {
            (*shape, known.claimed.is_some(), known.pod.index, &known.pod.name)
        });
        let highest = shapes.first().map(|(shape, _)| shape.priority.0);
        let earliest = shapes.iter().map(|(_, slots)| slots.since).min();
        Some(Gang {
            id,
            queue,
            priority: group.and_then(|group| group.priority).or(highest).unwrap_or_default(),
            age: group.map(|group| group.created).or(earliest).unwrap_or_default(),
            solo: matches!(memory.membership, Membership::Solo { .. }),
            min: min.max(1) as usize,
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

    pub fn succeeded(&self) -> impl Iterator<Item = usize> {
        self.members
            .iter()
            .filter(|(_, known)| known.pod.phase == Phase::Succeeded)
            .map(|(shape, _)| *shape)
    }

    /// Picks from `offered`, in order, the fewest that bring the succeeded members and `have` to
    /// the minimum: first what each role needs, then anyone. Returns the picked and the rest, or
    /// nothing if there are too few.
    pub fn pick<T>(&self, have: &[Of<&Known>], offered: Vec<Of<T>>) -> Option<Split<T>> {
        let role = |shape: usize| &self.shapes[shape].0.role;
        let mut short: BTreeMap<&RoleName, usize> = self
            .group
            .iter()
            .flat_map(|group| &group.role_min)
            .map(|(role, min)| (role, *min as usize))
            .collect();
        // As in Volcano, whose controller lists every replica here unless told otherwise.
        if short.values().sum::<usize>() > self.min {
            short.clear();
        }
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
        self.solo || self.pick::<()>(members, Vec::new()).is_some()
    }

    /// It holds room and is below its minimum, even with what it has claimed.
    pub fn is_partial(&self) -> bool {
        !self.bound().is_empty() && !self.is_whole(&self.placed())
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
            self.pick(&self.placed(), waiting)
                .iter()
                .map(|(picked, _)| want(picked, true))
                .collect()
        }
    }
}
