//! The one way in which the cache changes, so that every sum and set follows, and the delta too.

use std::sync::Arc;

use quiesce_api::{GangId, NodeName, Phase, Place, Pod, Uid};

use super::delta::Move;
use super::lifecycle::Admission;
use super::nodes::is_stuck;
use super::{
    Cache, Change, Delta, EquivalenceClass, Gang, Horizon, Horizons, Member, Nodes, PodInfo, Pools,
    Sets, WakeUp,
};
use crate::engine::table::Table;

/// A change of the cache that is under way.
pub struct Update<'a> {
    pub(super) cache: &'a mut Cache,
    pub(super) delta: Delta,
    /// The first lists are in, so what appears now is new.
    pub(super) was_synced: bool,
}

impl Cache {
    pub fn update<R>(&mut self, change: impl FnOnce(&mut Update) -> R) -> (R, Delta) {
        let mut update =
            Update { was_synced: self.is_synced(), cache: self, delta: Delta::default() };
        let result = change(&mut update);
        // This waits for the end, since in the middle of a list a replacement can be counted beside
        // the pod that it replaces.
        let mut touched = std::mem::take(&mut update.delta.touched);
        touched.sort_unstable();
        touched.dedup();
        for id in &touched {
            update.settle(id);
        }
        let mut delta = Delta { touched, ..update.delta };
        delta.bills.sort_by(|a, b| a.0.cmp(&b.0));
        delta.bills.dedup_by(|later, earliest| later.0 == earliest.0);
        (result, delta)
    }
}

/// What the layers above may change: what the engine has done, and never the objects themselves.
impl Update<'_> {
    pub fn cache(&self) -> &Cache {
        self.cache
    }

    /// Says that an event was about this gang.
    pub fn touch(&mut self, id: &GangId) {
        self.delta.touch(id);
    }

    pub fn wake(&mut self, wake_up: WakeUp) {
        self.delta.wake_up.raise(wake_up);
    }

    /// Edits a pod that is known to be there.
    pub fn edit_pod<R>(&mut self, uid: &Uid, edit: impl FnOnce(&mut PodInfo) -> R) -> R {
        let gang = self.cache.pod(uid).pod.gang().cloned();
        self.with_counters(gang.as_ref(), |counters| counters.edit(uid, edit))
    }

    /// Edits members of one gang. An edit that is undone leaves no trace.
    pub fn edit_members<'a>(
        &mut self,
        edits: impl IntoIterator<Item = (&'a Uid, impl FnOnce(&mut PodInfo))>,
    ) {
        let mut edits = edits.into_iter().peekable();
        let Some((first, _)) = edits.peek() else { return };
        let gang = self.cache.pod(first).pod.gang().cloned();
        self.with_counters(gang.as_ref(), |counters| {
            for (uid, edit) in edits {
                counters.edit(uid, edit);
            }
        });
    }

    /// Counts pods that have no room as if they would, on the nodes alone. It must be undone before
    /// anything else happens to them.
    pub fn count_on_nodes(&mut self, places: &[Place], change: Change) {
        for Place { pod, node } in places {
            let (pod, horizon) = (self.cache.pod(&pod.uid).pod.clone(), Horizon::Later);
            self.cache.nodes.charge(node, horizon, &pod, change);
            self.delta.moves.push(Move { pod, node: node.clone(), horizon, change });
            self.delta.nodes.push(node.clone());
        }
    }

    pub fn send_admission(&mut self, id: &GangId) {
        self.edit_gang(id, |gang| gang.admission = Admission::Sent);
    }

    pub fn fail_admission(&mut self, id: &GangId) {
        self.edit_gang(id, |gang| gang.admission = Admission::Idle);
    }

    /// The minimum to confirm by a fresh read of the gang's PodGroup, if such a read is due.
    pub fn begin_minimum_check(&mut self, id: &GangId) -> Option<u32> {
        let gang = self.cache.gangs.get_mut(id)?;
        let min = gang.group.as_ref()?.min;
        gang.minimum_check.begin_read().then_some(min)
    }

    pub fn end_minimum_check(&mut self, id: &GangId, is_confirmed: bool) {
        self.edit_gang(id, |gang| {
            gang.minimum_check.end_read();
            if !is_confirmed && gang.group.is_some() {
                gang.minimum_check.doubt();
            }
        });
        self.wake(WakeUp::Changed);
    }

    /// The queues name other pools than they did.
    pub fn set_pools(&mut self, pools: Pools) {
        self.move_between_pools(|_| true, |cache| cache.pools = Arc::new(pools));
    }

    /// Drops a gang of which nothing is left.
    pub fn drop_if_empty(&mut self, id: &GangId) {
        let gang = self.cache.gang(id);
        let is_empty = gang.group.is_none() && gang.pods.is_empty() && gang.classes.is_empty();
        if is_empty && !gang.minimum_check.is_reading() {
            assert!(!gang.takes_room(), "{id} has no pods, and is charged for some");
            self.delta.note_bill(id, gang);
            if let Some(gang) = self.cache.gangs.remove(id) {
                self.cache.departed_refusals.keep(id, gang);
            }
        }
    }
}

impl Update<'_> {
    pub(super) fn edit_gang<R>(&mut self, id: &GangId, edit: impl FnOnce(&mut Gang) -> R) -> R {
        let result =
            self.with_counters(Some(id), |counters| counters.gang.as_deref_mut().map(edit));
        result.expect("a gang is made when it is first named")
    }

    pub(super) fn remove_pod(&mut self, uid: &Uid) -> Option<PodInfo> {
        let info = self.cache.pods.remove(uid)?;
        self.with_counters(info.pod.gang(), |counters| {
            counters.recount(&info.pod, &Counted::of(&info), &Counted::default());
            if let Some(gang) = &mut counters.gang {
                Change::Remove.set(&mut gang.pods, uid.clone());
            }
        });
        Some(info)
    }

    pub(super) fn insert_pod(&mut self, info: PodInfo) {
        let pod = &info.pod;
        self.with_counters(pod.gang(), |counters| {
            counters.recount(pod, &Counted::default(), &Counted::of(&info));
            if let Some(gang) = &mut counters.gang {
                Change::Add.set(&mut gang.pods, pod.uid.clone());
            }
        });
        self.cache.pods.insert(pod.uid.clone(), info);
    }

    /// Replaces a pod with a version that takes the same room.
    pub(super) fn replace_pod(&mut self, info: PodInfo) {
        let pod = &info.pod;
        if let Some(change) = Change::of_condition(self.cache.pod(&pod.uid).runs(), info.runs())
            && let Some(gang) = pod.gang().and_then(|id| self.cache.gangs.get_mut(id))
        {
            change.number(&mut gang.class_of(pod).running, 1);
        }
        for horizon in Horizon::BOTH {
            if let Some(node) = info.node(horizon).cloned() {
                self.delta.moves.push(Move {
                    pod: pod.clone(),
                    node,
                    horizon,
                    change: Change::Add,
                });
            }
        }
        self.cache.pods.insert(pod.uid.clone(), info);
    }

    /// Makes a change that can put the pods on some nodes into another pool.
    pub(super) fn move_between_pools(
        &mut self,
        concerns: impl Fn(&NodeName) -> bool,
        change: impl FnOnce(&mut Cache),
    ) {
        let mut moved = Vec::new();
        for info in self.cache.pods.values().filter(|info| info.pod.gang().is_some()) {
            for horizon in Horizon::BOTH {
                let node = info.node(horizon).filter(|node| concerns(node));
                moved.extend(node.map(|node| (info.pod.clone(), node.clone(), horizon)));
            }
        }
        let count = |update: &mut Self, change| {
            for (pod, node, horizon) in &moved {
                update
                    .with_counters(pod.gang(), |it| it.count_in_pool(pod, node, *horizon, change));
            }
        };
        count(self, Change::Remove);
        change(self.cache);
        count(self, Change::Add);
        self.wake(WakeUp::Changed);
    }

    /// Opens the counters of a gang, or else of other schedulers' pods.
    fn with_counters<R>(
        &mut self,
        id: Option<&GangId>,
        edit: impl FnOnce(&mut Counters) -> R,
    ) -> R {
        let Cache { gangs, pods, nodes, pools, sets, departed_refusals, .. } = self.cache;
        let gang =
            id.map(|id| gangs.entry(id.clone()).or_insert_with(|| departed_refusals.new_gang(id)));
        let memberships = |gang: &Gang| [gang.pending() > 0, gang.claimed() > 0];
        let before = gang.as_deref().map(memberships);
        if let Some((id, gang)) = id.zip(gang.as_deref()) {
            self.delta.note_bill(id, gang);
        }

        let mut counters = Counters { gang, pods, nodes, pools, sets, delta: &mut self.delta };
        let result = edit(&mut counters);

        if let (Some(id), Some(gang), Some(before)) = (id, counters.gang, before) {
            let sets = [&mut counters.sets.waiting, &mut counters.sets.claimants];
            for ((set, old), new) in sets.into_iter().zip(before).zip(memberships(gang)) {
                if let Some(change) = Change::of_condition(old, new) {
                    change.set(set, id.clone());
                }
            }
        }
        result
    }
}

/// What a pod does in its gang's slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Pending,
    Claimed,
    Bound,
    Leaving,
    Succeeded,
}

/// Everywhere that a pod is counted. By default, nowhere.
#[derive(Default)]
struct Counted {
    nodes: Horizons<Option<NodeName>>,
    slot: Option<Slot>,
    evicting: bool,
    running: bool,
    exiting: bool,
    nominee: bool,
}

impl Counted {
    fn of(info: &PodInfo) -> Self {
        let slot = match info.claim() {
            _ if info.pod.phase == Phase::Succeeded => Slot::Succeeded,
            _ if !info.stays() => Slot::Leaving,
            Some(_) => Slot::Claimed,
            None if info.is_unbound() => Slot::Pending,
            None => Slot::Bound,
        };
        Self {
            nodes: Horizons::from_fn(|horizon| info.node(horizon).cloned()),
            slot: info.fills_slot().then_some(slot),
            evicting: info.is_evicting(),
            running: info.runs(),
            exiting: info.pod.terminating && !info.pod.stuck,
            nominee: info.is_nominee(),
        }
    }
}

/// All that counts the pods of one gang, or those of other schedulers.
struct Counters<'a> {
    gang: Option<&'a mut Gang>,
    pods: &'a mut Table<Uid, PodInfo>,
    nodes: &'a mut Nodes,
    pools: &'a Pools,
    sets: &'a mut Sets,
    delta: &'a mut Delta,
}

impl Counters<'_> {
    fn edit<R>(&mut self, uid: &Uid, edit: impl FnOnce(&mut PodInfo) -> R) -> R {
        let info = self.pods.get_mut(uid).expect("only a pod that is in the cache is edited");
        let (pod, old) = (info.pod.clone(), Counted::of(info));
        let result = edit(info);
        assert!(Arc::ptr_eq(&pod, &info.pod), "only the watch changes a pod");
        let new = Counted::of(info);
        self.recount(&pod, &old, &new);
        result
    }

    fn recount(&mut self, pod: &Arc<Pod>, old: &Counted, new: &Counted) {
        for horizon in Horizon::BOTH {
            let (old, new) = (old.nodes[horizon].as_ref(), new.nodes[horizon].as_ref());
            if old != new {
                for (node, change) in Change::between(old, new) {
                    self.count_room(pod, node, horizon, change);
                }
            }
        }
        if let Some(change) = Change::of_condition(old.evicting, new.evicting) {
            change.set(&mut self.sets.evicting, pod.uid.clone());
        }
        if let Some(change) = Change::of_condition(old.nominee, new.nominee) {
            change.set(&mut self.sets.nominees, pod.uid.clone());
        }
        let Some(gang) = &mut self.gang else { return };
        if let Some(change) = Change::of_condition(old.exiting, new.exiting) {
            change.number(&mut gang.exiting, 1);
        }
        if let Some(change) = Change::of_condition(old.running, new.running) {
            change.number(&mut gang.class_of(pod).running, 1);
        }
        if old.slot != new.slot {
            for (slot, change) in Change::between(old.slot, new.slot) {
                count_slot(gang, pod, slot, change);
            }
        }
    }

    fn count_room(&mut self, pod: &Arc<Pod>, node: &NodeName, horizon: Horizon, change: Change) {
        self.nodes.charge(node, horizon, pod, change);
        self.delta.moves.push(Move { pod: pod.clone(), node: node.clone(), horizon, change });
        if horizon == Horizon::Later || is_stuck(pod) {
            self.delta.nodes.push(node.clone());
        }
        // A stuck pod keeps its room on the node, and no longer its queue's quota.
        if let Some(gang) = &mut self.gang
            && !is_stuck(pod)
        {
            change.number(&mut gang.on_nodes[horizon], 1);
            change.resources(&mut gang.taken[horizon], &pod.requests);
        }
        self.count_in_pool(pod, node, horizon, change);
    }

    fn count_in_pool(&mut self, pod: &Pod, node: &NodeName, horizon: Horizon, change: Change) {
        let Some(gang) = self.gang.as_mut().filter(|_| !self.pools.is_empty() && !is_stuck(pod))
        else {
            return;
        };
        let pool = self.pools.at(self.nodes, node);
        change.resources(&mut gang.taken[horizon], &self.pools.charge(&pod.requests, pool));
        if horizon == Horizon::Later {
            change.count(&mut gang.class_of(pod).pools, pool, 1);
        }
    }
}

fn count_slot(gang: &mut Gang, pod: &Arc<Pod>, slot: Slot, change: Change) {
    let class = gang.class_of(pod);
    class.since = class.since.min(pod.created);
    change.number(&mut class.filled, 1);
    match slot {
        Slot::Pending => {
            change.set(&mut class.pending, Member::of(pod));
            class.equivalence_classes.count(EquivalenceClass::of(pod), change);
        }
        Slot::Claimed => change.set(&mut class.claimed, Member::of(pod)),
        Slot::Bound => change.set(&mut class.bound, Member::of(pod)),
        Slot::Succeeded => change.number(&mut class.succeeded, 1),
        Slot::Leaving => {}
    }
}
