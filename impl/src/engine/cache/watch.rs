//! Taking in what the watches report.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Event, GangId, Group, Key, Kind, Node, NodeName, Object, Pod, Uid};

use super::lifecycle::{Admission, PodCreation, RunHistory};
use super::{Assignment, Change, Horizon, PodInfo, Update, WakeUp};

impl Update<'_> {
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::Seen { object } => self.seen(object),
            Event::Gone { key } => self.gone(key),
            Event::Listed { kind, objects } => {
                self.relist(*kind, objects);
                self.cache.listed.insert(*kind);
                self.wake(WakeUp::Changed);
            }
            Event::Recalled { demands } => {
                for demand in demands {
                    self.recall(demand);
                }
            }
            Event::Abandoned { gang } => self.abandon(gang),
            Event::Time { now } => self.cache.now = Some(*now),
            _ => {}
        }
    }

    /// The answer to a write says that a pod is gone. Events that are still under way must not
    /// bring it back.
    pub fn tombstone(&mut self, uid: &Uid) {
        self.pod_gone(uid);
        self.cache.tombstones.insert(uid.clone());
    }

    /// A relist reports no deletions, so they are found by comparing, and by UID.
    fn relist(&mut self, kind: Kind, objects: &[Object]) {
        let cache = &mut *self.cache;
        let mut absent: BTreeSet<Key> = match kind {
            Kind::Node => cache.nodes.all().map(|(node, _)| Key::Node(node.name.clone())).collect(),
            Kind::Budget => cache.budgets.keys().cloned().map(Key::Budget).collect(),
            Kind::Pod => cache.pods.values().map(|info| Key::Pod(info.pod.reference())).collect(),
            Kind::Group => {
                let declared = cache.gangs.iter().filter(|(_, gang)| gang.group.is_some());
                declared.map(|(id, _)| Key::Group(id.clone())).collect()
            }
            _ => return,
        };
        let mut tombstones = BTreeSet::new();
        for object in objects {
            absent.remove(&object.key());
            if let Object::Pod(pod) = object {
                tombstones.extend(cache.tombstones.get(&pod.uid).cloned());
            }
        }
        if kind == Kind::Pod {
            cache.tombstones = tombstones;
        }
        if kind == Kind::Group {
            // The echo of an admission may be among the lost events.
            for gang in cache.gangs.values_mut() {
                gang.admission = Admission::Idle;
            }
        }

        for key in &absent {
            self.gone(key);
        }
        for object in objects {
            self.seen(object);
        }
        match kind {
            Kind::Pod if self.cache.listed.contains(&kind) => self.presume_runs(),
            Kind::Pod => {
                self.count_exiting();
                self.find_cut_starts();
            }
            _ => {}
        }
    }

    fn seen(&mut self, object: &Object) {
        match object {
            Object::Pod(pod) if !self.cache.tombstones.contains(&pod.uid) => self.pod_seen(pod),
            Object::Node(node) => self.set_node(&node.name, Some(node.clone())),
            Object::Group(group) => self.set_group(&group.name, Some(group.clone())),
            Object::Budget(budget) => {
                self.cache.budgets.insert(budget.name.clone(), budget.clone());
                self.wake(WakeUp::Changed);
            }
            _ => {}
        }
    }

    fn gone(&mut self, key: &Key) {
        match key {
            Key::Pod(pod) => {
                self.cache.tombstones.remove(&pod.uid);
                return self.pod_gone(&pod.uid);
            }
            Key::Node(name) => {
                self.set_node(name, None);
                self.reset_claim_moves();
            }
            Key::Group(id) => self.set_group(id, None),
            Key::Budget(name) => _ = self.cache.budgets.remove(name),
            _ => {}
        }
        self.wake(WakeUp::Changed);
    }

    pub(super) fn set_node(&mut self, name: &NodeName, node: Option<Arc<Node>>) {
        let (pools, nodes) = (&self.cache.pools, &self.cache.nodes);
        if !pools.is_empty()
            && pools.at(nodes, name) != pools.of(node.as_deref())
            && nodes.has_pods(name)
        {
            self.move_between_pools(|it| it == name, |cache| cache.nodes.set(name, node));
        } else {
            self.cache.nodes.set(name, node);
        }
        self.delta.nodes.push(name.clone());
    }

    /// The stuck pod that a claim has moved away from may go with its node.
    fn reset_claim_moves(&mut self) {
        let cache = &mut *self.cache;
        let classes = cache.sets.claimants.iter().flat_map(|id| &cache.gangs[id].classes);
        for member in classes.flat_map(|class| &class.claimed) {
            cache.pods.entry(member.uid.clone()).and_modify(|info| info.claim_moves = 0);
        }
    }

    fn set_group(&mut self, id: &GangId, new: Option<Arc<Group>>) {
        let old = self.cache.gangs.get(id).and_then(|gang| gang.group.clone());
        if old != new {
            self.delta.groups.extend(Change::between(old.clone(), new.clone()));
            let is_counted_on = old.as_deref().zip(new.as_deref()).is_some_and(|(old, new)| {
                self.cache.gang(id).admission == Admission::Sent
                    && *new == Group { awaits_admission: false, ..old.clone() }
            });
            self.wake(if is_counted_on { WakeUp::RoomFreed } else { WakeUp::Changed });
        }
        let has_ended = old.is_some_and(|old| new.as_ref().is_none_or(|new| new.uid != old.uid));
        let awaits_admission = new.as_ref().filter(|_| !has_ended).map(|it| it.awaits_admission);
        self.edit_gang(id, |gang| {
            gang.group = new;
            if awaits_admission != Some(true) {
                gang.admission = Admission::Idle;
            }
            if awaits_admission != Some(false) {
                gang.pod_creation = PodCreation::Awaited;
            }
        });
        if has_ended {
            self.end_group(id);
        }
        self.touch(id);
    }

    /// The PodGroup was deleted, or a namesake has taken its place.
    fn end_group(&mut self, id: &GangId) {
        self.edit_gang(id, |gang| {
            gang.minimum_check.drop_doubt();
            // Members that outlive their group are not taken for a namesake's failed start.
            gang.history = RunHistory::Presumed;
        });
        self.recount_demand(id, |_| false);
        self.cache.adoptions.retain(|_, group| group != id);
    }

    fn pod_seen(&mut self, pod: &Arc<Pod>) {
        self.learn_adoption(pod);
        let pod = self.cache.adopted(pod);
        let old = self.cache.pods.get(&pod.uid).cloned();
        let new = old.clone().unwrap_or_default().with_pod(pod.clone());

        let was_bound =
            old.as_ref().is_some_and(|it| it.pod.node.is_some() || it.node(Horizon::Now).is_some());
        let is_bound_by_another = new.runs() && !was_bound;
        let is_lost = match &old {
            Some(old) => old.runs() && old.stays() && !new.runs() && !new.has_succeeded(),
            None => new.is_leaving(),
        };
        self.store(old.as_ref(), new);

        if is_lost {
            self.vacate(&pod);
        }
        if let Some(old) = &old {
            if let Some(id) = old.pod.gang() {
                self.touch(id);
            }
            if old.has_succeeded() && pod.terminating {
                self.retire(&old.pod);
            }
        }
        let Some(id) = pod.gang() else { return };
        if is_bound_by_another {
            // Whoever bound it may have bound the rest of its gang too.
            self.edit_gang(id, |gang| gang.history.presume());
        }
        if self.cache.gang(id).membership != pod.membership {
            self.edit_gang(id, |gang| gang.membership = pod.membership.clone());
            self.wake(WakeUp::Changed);
        }
        self.touch(id);
    }

    fn store(&mut self, old: Option<&PodInfo>, new: PodInfo) {
        self.wake_if_run_is_ending(&new.pod);
        if let Some(old) = old.filter(|old| is_echo(old, &new)) {
            if !old.runs() && new.runs() && self.cache.counts_as_healthy(&new.pod) {
                self.wake(WakeUp::Changed);
            }
            return self.replace_pod(new);
        }
        let leaves_as_counted = old.is_some_and(PodInfo::is_leaving) && new.is_leaving();
        self.wake(if leaves_as_counted { WakeUp::RoomFreed } else { WakeUp::Changed });
        self.remove_pod(&new.pod.uid);
        self.insert_pod(new);
    }

    /// Any news of a member may settle how its gang goes on.
    fn wake_if_run_is_ending(&mut self, member: &Pod) {
        let gang = member.gang().and_then(|id| self.cache.gangs.get(id));
        if gang.is_some_and(|gang| self.cache.run_is_ending(gang)) {
            self.wake(WakeUp::Changed);
        }
    }

    fn pod_gone(&mut self, uid: &Uid) {
        let Some(info) = self.remove_pod(uid) else { return };
        self.wake_if_run_is_ending(&info.pod);
        if info.has_succeeded() {
            self.retire(&info.pod);
        } else if info.runs() && info.stays() {
            self.vacate(&info.pod);
        }
        if let Some(id) = info.pod.gang() {
            self.touch(id);
        }
        self.delta.gone.push(uid.clone());
        self.wake(if info.is_leaving() { WakeUp::RoomFreed } else { WakeUp::Changed });
    }

    /// A predecessor's start has not run whole if one of its binds never landed.
    fn find_cut_starts(&mut self) {
        let cache = &mut *self.cache;
        for pod in cache.pods.values().filter(|info| info.runs()).map(|info| &info.pod) {
            let fellow = pod.bound_with.as_ref().and_then(|uid| cache.pods.get(uid));
            if fellow.is_some_and(|it| it.is_unbound() && it.pod.gang() == pod.gang())
                && let Some(gang) = pod.gang().and_then(|id| cache.gangs.get_mut(id))
            {
                gang.history.refute();
            }
        }
    }

    /// A list hides what happened since the watch broke, so a gang whose binds have all ended may
    /// have run whole.
    fn presume_runs(&mut self) {
        let cache = &mut *self.cache;
        for gang in cache.gangs.values_mut().filter(|gang| !gang.pods.is_empty()) {
            let is_assigned = |uid| cache.pods[uid].assignment != Assignment::None;
            if !gang.pods.iter().any(is_assigned) && gang.refused_at.is_none() {
                gang.history.presume();
            }
        }
    }
}

/// The echo of a bind changes no sum, and is the commonest event of all.
fn is_echo(old: &PodInfo, new: &PodInfo) -> bool {
    Horizon::BOTH.iter().all(|horizon| old.node(*horizon) == new.node(*horizon))
        && differ_in_place_alone(&old.pod, &new.pod)
        && (old.pod.nominated == new.pod.nominated || new.pod.gang().is_some())
}

fn differ_in_place_alone(a: &Pod, b: &Pod) -> bool {
    // The pattern names every field, so a new one cannot be overlooked.
    macro_rules! equal {
        ($($field:ident)*) => {{
            let Pod { $($field,)* node: _, started: _, nominated: _, bound_with: _ } = a;
            $(*$field == b.$field)&&*
        }};
    }
    equal!(name uid created membership min role index priority precedence requests phase terminating
        stuck gated never_evicts protected min_run_time cooldown labels topology constraints
        device_claims)
}
