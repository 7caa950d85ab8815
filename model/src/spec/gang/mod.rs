//! Gangs: who belongs together, what the minimum is, and who may start. Begin with `phase.rs`.

mod demand;
pub(crate) mod history;
mod minimum;
pub(crate) mod pending;
pub(crate) mod phase;
mod refusal;
mod release;
mod run_time;
pub(crate) mod slots;
mod subgroups;

use std::collections::BTreeMap;

use quiesce_api::{GangId, Group, Membership, PodRef, QueueName, Timestamp, Uid};

use self::history::History;
use self::slots::{Shape, Slots};
use super::cache::Cache;
use super::cache::pod::{CachedPod, Horizon, fills_a_slot, has_succeeded, runs};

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
    pub history: &'a History,
    /// A bind was refused, so a member is placed only after a dry run.
    pub is_refused: bool,
    /// In slot order.
    pub shapes: Vec<(&'a Shape, Slots)>,
    /// Those that fill a slot, in slot order, each with the position of its shape.
    pub members: Vec<(usize, &'a CachedPod)>,
}

pub(crate) fn by_gang(pods: &BTreeMap<Uid, CachedPod>) -> BTreeMap<&GangId, Vec<&CachedPod>> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for cached in pods.values() {
        if let Some(gang) = cached.pod.gang() {
            members.entry(gang).or_default().push(cached);
        }
    }
    members
}

impl Cache {
    pub fn gangs(&self) -> Vec<Gang<'_>> {
        let mut members = by_gang(&self.pods);
        let gang = |id| self.assemble(id, members.remove(id).unwrap_or_default());
        self.histories.keys().filter_map(gang).collect()
    }

    pub fn gang_of(&self, pod: &PodRef) -> Option<Gang<'_>> {
        let id = self.pods.get(&pod.uid)?.pod.gang()?;
        self.assemble(id, self.pods_of(id).collect())
    }

    /// The queue that a gang is charged to.
    pub fn queue_of(&self, gang: &GangId) -> Option<&QueueName> {
        match &self.histories.get(gang)?.membership {
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => Some(queue),
            _ => self.groups.get(gang).map(|group| &group.queue),
        }
    }

    fn assemble<'a>(&'a self, id: &'a GangId, pods: Vec<&'a CachedPod>) -> Option<Gang<'a>> {
        let (history, queue) = (self.histories.get(id)?, self.queue_of(id)?);
        let (group, min) = match history.membership {
            Membership::Group { .. } => {
                self.groups.get(id).map(|group| (Some(&**group), group.min))?
            }
            Membership::Labelled { min, .. } => (None, min),
            _ => (None, 1),
        };
        let mut shapes: Vec<_> =
            history.slots.iter().map(|(shape, slots)| (shape, *slots)).collect();
        shapes.sort_by_key(|(shape, slots)| (shape.precedence, shape.priority, slots.since));
        let position =
            |cached: &CachedPod| shapes.iter().position(|(shape, _)| shape.fits(&cached.pod));
        let filling = pods.into_iter().filter(|cached| fills_a_slot(&cached.pod));
        let mut members: Vec<_> =
            filling.filter_map(|cached| Some((position(cached)?, cached))).collect();
        members.sort_by_key(|(shape, cached)| {
            (
                *shape,
                cached.claimed.is_some(),
                cached.pod.index,
                cached.pod.created,
                &cached.pod.name,
            )
        });
        let highest = shapes.iter().map(|(shape, _)| shape.priority.0).max();
        // What its present members state or, while it has none, what its last ones did.
        let stated = members.iter().map(|(_, cached)| cached.pod.min).max();
        let stated = stated.or(shapes.iter().map(|(shape, _)| shape.min).max());
        let earliest = shapes.iter().map(|(_, slots)| slots.since).min();
        Some(Gang {
            id,
            queue,
            priority: group.and_then(|group| group.priority).or(highest).unwrap_or_default(),
            age: group.map(|group| group.created).or(earliest).unwrap_or_default(),
            solo: matches!(history.membership, Membership::Solo { .. }),
            min: min.max(stated.unwrap_or(0)).max(1) as usize,
            group,
            history,
            is_refused: self.refusals.contains_key(id),
            shapes,
            members,
        })
    }
}

/// A member, by the position of its shape, and whatever goes with it.
pub(crate) type WithShape<T> = (usize, T);

impl<'a> Gang<'a> {
    /// Members that are bound, being bound or have claimed room, and are not leaving.
    pub fn placed(&self) -> Vec<WithShape<&'a CachedPod>> {
        self.members
            .iter()
            .copied()
            .filter(|(_, cached)| cached.node(Horizon::Later).is_some())
            .collect()
    }

    /// The placed members without those that only claim.
    pub fn bound(&self) -> Vec<WithShape<&'a CachedPod>> {
        self.placed().into_iter().filter(|(_, cached)| cached.claimed.is_none()).collect()
    }

    /// The members that the watch shows bound.
    pub fn running(&self) -> Vec<WithShape<&'a CachedPod>> {
        self.members.iter().copied().filter(|(_, cached)| runs(&cached.pod)).collect()
    }

    /// The shape of each member that has succeeded, whether or not its pod is still there.
    pub fn succeeded(&self) -> impl Iterator<Item = usize> {
        let present = self.members.iter().filter(|(_, cached)| has_succeeded(&cached.pod));
        let retired = self.shapes.iter().enumerate();
        let retired = retired.flat_map(|(at, (_, slots))| std::iter::repeat_n(at, slots.retired));
        present.map(|(shape, _)| *shape).chain(retired)
    }
}
