//! The cache machine: what follows from the events a scheduler was sent and the actions it took.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    Action, Budget, BudgetName, Event, GangId, Group, Key, Kind, Node, NodeName, Object, Outcome,
    Phase, Place, Pod, PodRef, Queue, QueueName, Timer, Uid, Write,
};

use super::memory::{Memory, has_succeeded, runs};
use super::tree::strays;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cache {
    pub listed: BTreeSet<Kind>,
    pub nodes: BTreeMap<NodeName, Arc<Node>>,
    pub queues: BTreeMap<QueueName, Arc<Queue>>,
    /// The queues that follow from those: see [`strays`].
    pub strays: Vec<Arc<Queue>>,
    pub groups: BTreeMap<GangId, Arc<Group>>,
    pub budgets: BTreeMap<BudgetName, Arc<Budget>>,
    pub pods: BTreeMap<Uid, Known>,
    /// Pods that an answer reported gone, until the watch agrees. Its late events revive nothing.
    pub deleted: BTreeSet<Uid>,
    pub memories: BTreeMap<GangId, Memory>,
    /// The group that an owner's pods are put into after they appear.
    pub adoptions: BTreeMap<GangId, GangId>,
    /// Groups whose admission has been sent and not yet seen.
    pub admitting: BTreeSet<GangId>,
    /// Groups that have had pods since they last awaited admission.
    pub served: BTreeSet<GangId>,
    /// The room held for the gang at the head of the line.
    pub hold: Vec<Place>,
}

/// A pod as last seen, and what the scheduler has done about it since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Known {
    pub pod: Arc<Pod>,
    /// A bind was sent and may have landed. Only an answer or the watch ends this, never time.
    pub binding: Option<NodeName>,
    /// That bind's outcome is unknown.
    pub doubtful: bool,
    /// One bind has timed out without landing. A second counts as a refusal.
    pub struck: bool,
    pub claimed: Option<NodeName>,
    /// How often its claim has been moved away from a stuck pod.
    pub moves: usize,
    pub eviction: Eviction,
    /// A dry-run bind has passed since its gang's last refusal.
    pub vetted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Eviction {
    #[default]
    None,
    Sent,
    /// It failed or timed out, and has to be sent again.
    Owed,
    /// The pod is no victim until a dry run passes.
    Refused,
}

/// The two moments at which room is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    /// Terminating pods and binds in flight count.
    Now,
    /// Leaving pods are gone and claimants are placed.
    Later,
}

impl Known {
    pub fn is_being_evicted(&self) -> bool {
        matches!(self.eviction, Eviction::Sent | Eviction::Owed)
    }

    pub fn is_leaving(&self) -> bool {
        self.pod.terminating || self.is_being_evicted()
    }

    /// It keeps its room for who knows how long, and takes no quota.
    pub fn is_stuck(&self) -> bool {
        self.pod.stuck && self.pod.terminating && self.seat(When::Now).is_some()
    }

    /// The node on which it takes room.
    pub fn seat(&self, when: When) -> Option<&NodeName> {
        let bound = self.pod.node.as_ref().or(self.binding.as_ref());
        match when {
            _ if self.pod.phase != Phase::Active => None,
            When::Now => bound,
            When::Later => bound.or(self.claimed.as_ref()).filter(|_| !self.is_leaving()),
        }
    }

    /// Alive and not bound, whether or not room is held for it.
    pub fn is_pending(&self) -> bool {
        self.pod.phase == Phase::Active && !self.is_leaving() && self.seat(When::Now).is_none()
    }
}

impl Cache {
    pub fn is_listed(&self) -> bool {
        Kind::REQUIRED.iter().all(|kind| self.listed.contains(kind))
    }

    pub fn handle(&mut self, event: &Event) {
        match event {
            Event::Seen { object } => self.see(object),
            Event::Gone { key } => self.drop_object(key),
            Event::Listed { kind, objects } => {
                let present: BTreeSet<Key> = objects.iter().map(Object::key).collect();
                for key in self.keys(*kind).iter().filter(|key| !present.contains(key)) {
                    self.drop_object(key);
                }
                if *kind == Kind::Pod {
                    let uids: BTreeSet<&Uid> = present.iter().filter_map(pod_uid).collect();
                    self.deleted.retain(|uid| uids.contains(uid));
                }
                objects.iter().for_each(|object| self.see(object));
                match (kind, self.listed.insert(*kind)) {
                    (Kind::Pod, true) => {
                        self.count_exiting();
                        self.find_cut_starts();
                    }
                    (Kind::Pod, false) => self.presume_runs(),
                    (Kind::Group, _) => self.admitting.clear(),
                    _ => {}
                }
            }
            Event::Answered { write, outcome } => self.hear(write, *outcome),
            Event::Fired { timer: Timer::Forget(gang) } if !self.keeps_demand(gang) => {
                self.forget(gang);
            }
            Event::Recalled { demands } => demands.iter().for_each(|demand| self.recall(demand)),
            Event::Abandoned { gang } => {
                let slots = self.memories.get_mut(gang).into_iter();
                slots.flat_map(|it| it.slots.values_mut()).for_each(|slots| slots.owed = 0);
            }
            _ => {}
        }
        self.remember();
    }

    fn keys(&self, kind: Kind) -> Vec<Key> {
        match kind {
            Kind::Node => self.nodes.keys().cloned().map(Key::Node).collect(),
            Kind::Queue => self.queues.keys().cloned().map(Key::Queue).collect(),
            Kind::Group => self.groups.keys().cloned().map(Key::Group).collect(),
            Kind::Budget => self.budgets.keys().cloned().map(Key::Budget).collect(),
            Kind::Pod => self.pods.values().map(|known| Key::Pod(known.pod.reference())).collect(),
            _ => Vec::new(),
        }
    }

    fn see(&mut self, object: &Object) {
        match object {
            Object::Node(node) => _ = self.nodes.insert(node.name.clone(), node.clone()),
            Object::Queue(queue) => {
                self.queues.insert(queue.name.clone(), queue.clone());
                self.strays = strays(&self.queues);
            }
            Object::Budget(budget) => _ = self.budgets.insert(budget.name.clone(), budget.clone()),
            Object::Group(group) => {
                let before = self.groups.insert(group.name.clone(), group.clone());
                if before.is_some_and(|namesake| namesake.uid != group.uid) {
                    self.end_group(&group.name);
                }
                match group.awaits_admission {
                    true => self.served.remove(&group.name),
                    false => self.admitting.remove(&group.name),
                };
            }
            Object::Pod(pod) if !self.deleted.contains(&pod.uid) => self.see_pod(pod),
            _ => {}
        }
    }

    fn see_pod(&mut self, pod: &Arc<Pod>) {
        let before = self.pods.get(&pod.uid).cloned().unwrap_or_default();
        self.learn_adoption(&before.pod.membership, &pod.membership);
        if has_succeeded(&before.pod) && pod.terminating {
            self.retire(&before.pod);
        }
        let pod = self.adopted(pod);
        // Whoever bound it may have bound the rest of its gang too.
        let is_ours = before.binding.is_some() || before.pod.node.is_some();
        if let Some(gang) = pod.gang().filter(|_| runs(&pod) && !is_ours) {
            self.memories.entry(gang.clone()).or_default().presumed = true;
        }
        let known = if pod.terminating || pod.phase != Phase::Active {
            Known { pod, ..Known::default() }
        } else if pod.node.is_some() {
            Known { pod, eviction: before.eviction, ..Known::default() }
        } else {
            Known { pod, ..before }
        };
        self.pods.insert(known.pod.uid.clone(), known);
    }

    fn drop_pod(&mut self, uid: &Uid) {
        if let Some(known) = self.pods.remove(uid).filter(|known| has_succeeded(&known.pod)) {
            self.retire(&known.pod);
        }
    }

    /// Members that outlive their group start afresh under a namesake, and are not taken for a
    /// failed start there.
    fn end_group(&mut self, name: &GangId) {
        self.memories.insert(name.clone(), Memory { presumed: true, ..Memory::default() });
        self.adoptions.retain(|_, group| group != name);
        self.admitting.remove(name);
        self.served.remove(name);
    }

    fn drop_object(&mut self, key: &Key) {
        match key {
            Key::Node(name) => {
                self.nodes.remove(name);
                // The stuck pod that a claim has moved away from may go with its node.
                self.pods
                    .values_mut()
                    .filter(|it| it.claimed.is_some())
                    .for_each(|it| it.moves = 0);
            }
            Key::Queue(name) => {
                self.queues.remove(name);
                self.strays = strays(&self.queues);
            }
            Key::Budget(name) => _ = self.budgets.remove(name),
            Key::Group(name) if self.groups.contains_key(name) => {
                self.groups.remove(name);
                self.end_group(name);
            }
            Key::Pod(pod) => {
                self.drop_pod(&pod.uid);
                self.deleted.remove(&pod.uid);
            }
            _ => {}
        }
    }

    fn hear(&mut self, write: &Write, outcome: Outcome) {
        use Outcome::{Done, Failed, Gone, Refused, Unknown};
        if let (Write::Admit { gang }, false) = (write, outcome == Done) {
            self.admitting.remove(gang);
        }
        let Some(known) = write.pod().and_then(|pod| self.pods.get_mut(&pod.uid)) else { return };
        let (binding, evicting) = (known.binding.is_some(), known.eviction == Eviction::Sent);
        let mut refused_at = None;
        match (write, outcome) {
            (_, Gone) => {
                let uid = known.pod.uid.clone();
                self.drop_pod(&uid);
                self.deleted.insert(uid);
                return;
            }
            (Write::Bind(_), Unknown) if binding => known.doubtful = true,
            (Write::Bind(_), Failed) => known.claimed = known.binding.take(),
            (Write::Bind(_), Refused) => refused_at = known.binding.take(),
            (Write::Settle { .. }, Done) => known.doubtful = false,
            (Write::Settle { .. }, Refused) if known.doubtful && known.struck => {
                known.doubtful = false;
                refused_at = known.binding.take();
            }
            (Write::Settle { .. }, Refused) if known.doubtful => {
                (known.doubtful, known.struck) = (false, true);
                known.claimed = known.binding.take();
            }
            (Write::TryBind(_), Done) => known.vetted = known.is_pending(),
            (Write::Evict { .. }, Failed | Unknown) if evicting => known.eviction = Eviction::Owed,
            (Write::Evict { .. }, Refused) if evicting => known.eviction = Eviction::Refused,
            (Write::TryEvict { .. }, Done) if known.eviction == Eviction::Refused => {
                known.eviction = Eviction::None;
            }
            _ => {}
        }
        if known.is_leaving() {
            known.claimed = None;
        }
        if refused_at.is_some() {
            known.vetted = false;
            if let Some(memory) = known.pod.gang().and_then(|gang| self.memories.get_mut(gang)) {
                memory.refused_at = refused_at;
            }
        }
    }

    pub fn apply(&mut self, action: &Action) {
        match action {
            Action::Bind { places } => self.place(places, |known, node| {
                (known.binding, known.claimed) = (Some(node), None);
            }),
            Action::Claim { places, displaced, .. } => {
                self.edit(displaced, |known| known.claimed = None);
                self.place(places, |known, node| known.claimed = Some(node));
            }
            Action::Unclaim { pods } => {
                let moves = usize::from(self.may_move(pods));
                self.edit(pods, |known| (known.claimed, known.moves) = (None, known.moves + moves));
            }
            Action::Send { write: Write::Admit { gang } }
                if self.groups.get(gang).is_some_and(|group| group.awaits_admission) =>
            {
                self.admitting.insert(gang.clone());
            }
            Action::Hold { places } => self.hold = places.clone(),
            _ => {}
        }
        for write in action.writes() {
            if let Write::Evict { pod } = write {
                self.evict(&pod);
            }
        }
    }

    fn place(&mut self, places: &[Place], change: impl Fn(&mut Known, NodeName)) {
        for place in places {
            if let Some(known) =
                self.pods.get_mut(&place.pod.uid).filter(|known| known.is_pending())
            {
                change(known, place.node.clone());
            }
            if self.hold.iter().any(|held| held.pod == place.pod) {
                self.hold.clear();
            }
        }
    }

    fn evict(&mut self, pod: &PodRef) {
        let Some(known) = self.pods.get_mut(&pod.uid) else { return };
        let is_new = !known.is_leaving();
        known.claimed = None;
        if !known.pod.terminating {
            known.eviction = Eviction::Sent;
        }
        if is_new {
            let pod = known.pod.clone();
            self.owe(&pod);
        }
    }

    pub fn edit<'a>(
        &mut self,
        pods: impl IntoIterator<Item = &'a PodRef>,
        change: impl Fn(&mut Known),
    ) {
        for pod in pods {
            self.pods.get_mut(&pod.uid).into_iter().for_each(&change);
        }
    }

    /// The cache as it would be after an action.
    pub fn after(&self, action: &Action) -> Self {
        let mut after = self.clone();
        after.apply(action);
        after
    }

    /// The cache with no room claimed for these pods.
    pub fn without_claims<'a>(&self, pods: impl IntoIterator<Item = &'a PodRef>) -> Self {
        let mut cache = self.clone();
        cache.edit(pods, |known| known.claimed = None);
        cache
    }

    /// The cache with these pods counted as placed. Standings do not depend on where.
    pub fn counting<'a>(&self, pods: impl IntoIterator<Item = &'a PodRef>) -> Self {
        let mut cache = self.clone();
        cache.edit(pods, |known| known.claimed = Some(NodeName::default()));
        cache
    }
}

fn pod_uid(key: &Key) -> Option<&Uid> {
    match key {
        Key::Pod(pod) => Some(&pod.uid),
        _ => None,
    }
}
