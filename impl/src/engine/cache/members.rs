//! Which pending members of a gang could be placed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, NodeName, Place, Pod, Resources};

use super::{Cache, Class, Confinement, EquivalenceClass, Gang, Member, PodInfo, PoolId};

/// Members of one gang that are placed together or not at all.
#[derive(Clone, Debug)]
pub struct MemberSet {
    pub gang: GangId,
    pub pods: Vec<Arc<Pod>>,
    /// The sum of their requests.
    pub size: Resources,
    pub pool: Option<Confinement>,
}

impl MemberSet {
    pub fn new(gang: &GangId, pods: Vec<Arc<Pod>>) -> Self {
        let size = pods.iter().map(|pod| &pod.requests).sum();
        Self { gang: gang.clone(), size, pods, pool: None }
    }

    pub fn pool_id(&self) -> Option<PoolId> {
        self.pool.as_ref().map(|pool| pool.id)
    }

    /// What their queue is charged for them: their size, in all and in their pool.
    pub fn charge(&self) -> Cow<'_, Resources> {
        match &self.pool {
            Some(pool) => Cow::Owned([&self.size, &pool.charge].into_iter().sum()),
            None => Cow::Borrowed(&self.size),
        }
    }
}

impl Cache {
    /// The members that these places are for, if all of them still exist.
    pub fn members_at(&self, places: &[Place]) -> Option<MemberSet> {
        let pods = places.iter().map(|place| Some(self.pods.get(&place.pod.uid)?.pod.clone()));
        let pods: Vec<Arc<Pod>> = pods.collect::<Option<_>>()?;
        let members = MemberSet::new(&pods.first()?.gang()?.clone(), pods);
        Some(self.confine(members, self.pool_at(places)))
    }

    /// The pending members of a class that may be placed at once, in order of rank from `after` on.
    pub fn ready<'a>(
        &'a self,
        gang: &'a Gang,
        class: usize,
        after: Bound<&Member>,
    ) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        let pending = gang.classes[class].pending.range((after, Bound::Unbounded));
        let pending = pending.map(|member| self.pod(&member.uid));
        pending.filter(|info| gang.may_place(info) && !info.is_backing_off()).map(|info| &info.pod)
    }

    /// One pending member of each equivalence class in a class, even if it is backing off.
    pub fn representatives<'a>(
        &'a self,
        gang: &'a Gang,
        class: usize,
    ) -> impl Iterator<Item = &'a Arc<Pod>> {
        let (class, mut seen) = (&gang.classes[class], foldhash::HashSet::default());
        let pending = class.pending.iter().map(|member| self.pod(&member.uid));
        let placeable = pending.filter(|info| gang.may_place(info)).map(|info| &info.pod);
        let firsts = placeable.filter(move |pod| seen.insert(EquivalenceClass::of(pod)));
        firsts.take(class.equivalence_classes.len())
    }

    /// The members that would bring a starving gang to its minimum, once they are all ready; or the
    /// replacements that a degraded one has.
    pub fn missing_members(&self, gang: &Gang) -> Option<Vec<Arc<Pod>>> {
        self.missing_among(gang, |info| gang.may_place(info) && !info.is_backing_off())
    }

    /// The same, among the pending members that `is_ready` picks.
    pub fn missing_among(
        &self,
        gang: &Gang,
        is_ready: impl Fn(&PodInfo) -> bool,
    ) -> Option<Vec<Arc<Pod>>> {
        gang.needs(&gang.counts(|class| class.pending.len()))?;
        let ready = |class: &Class| {
            let pending = class.pending.iter().map(|member| self.pod(&member.uid));
            pending.filter(|info| is_ready(info)).take(gang.min()).collect()
        };
        let ready: Vec<Vec<&PodInfo>> = gang.classes.iter().map(ready).collect();
        let counts = gang.needs(&Vec::from_iter(ready.iter().map(Vec::len)))?;
        let members = ready.iter().zip(counts).flat_map(|(ready, count)| &ready[..count]);
        let pods: Vec<_> = members.map(|info| info.pod.clone()).collect();
        (!pods.is_empty()).then_some(pods)
    }

    /// Whether a pod exists, and has no scheduling gate, that would replace a lost member.
    pub fn has_replacement(&self, gang: &Gang) -> bool {
        let mut pending = gang.replacements().into_iter().flat_map(|at| &gang.classes[at].pending);
        pending.any(|member| !self.pod(&member.uid).pod.gated)
    }

    /// The room of other schedulers' nominees that the members must leave alone. As in
    /// kube-scheduler, that is of all whose priority is no lower.
    pub fn nominated_against(&self, members: &MemberSet) -> BTreeMap<NodeName, Resources> {
        let (nominees, mut room) = (&self.sets.nominees, BTreeMap::<_, Resources>::new());
        let lowest = nominees.first().and_then(|_| members.pods.iter().map(|it| it.priority).min());
        for pod in nominees.iter().map(|uid| &self.pod(uid).pod) {
            if let Some(node) = &pod.nominated
                && Some(pod.priority) >= lowest
            {
                *room.entry(node.clone()).or_default() += &pod.requests;
            }
        }
        room
    }
}
