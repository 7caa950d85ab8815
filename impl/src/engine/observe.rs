//! Taking in what the watches and timers report.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Event, GangId, Group, Key, Kind, Object, Phase, Pod, Timer, Uid};

use super::entry::{Entry, Eviction, Grant, Horizon};
use super::table::Lazy;
use super::tree::Tree;
use super::{Engine, Stir};

/// The gangs that an event has touched.
pub(super) type Touched = BTreeSet<GangId>;

impl Engine {
    pub(super) fn observe(&mut self, event: &Event) {
        for horizon in Horizon::BOTH {
            let changed = self.filters[horizon].handle(event);
            self.stir_if(changed);
        }
        let mut touched = Touched::new();
        match event {
            Event::Seen { object } => self.see(object, &mut touched),
            Event::Gone { key } => self.lose(key, &mut touched),
            Event::Listed { kind, objects } => self.relist(*kind, objects, &mut touched),
            Event::Answered { write, outcome } => self.answer(write, *outcome, &mut touched),
            Event::Fired { timer } if self.timers.remove(timer) => self.fire(timer, &mut touched),
            Event::Recalled { demands } => {
                demands.iter().for_each(|demand| self.recall(demand, &mut touched));
            }
            Event::Abandoned { gang } => self.abandon(gang, &mut touched),
            _ => {}
        }
        for id in touched {
            self.remember(&id);
            self.register.outdate(&id);
            self.gang_chores.insert(id);
        }
        if let Event::Listed { kind, .. } = event {
            self.stir = Stir::Changed;
            self.listed.insert(*kind);
        }
    }

    /// A relist reports no deletions, so they are found by comparing, and by UID.
    fn relist(&mut self, kind: Kind, objects: &[Object], touched: &mut Touched) {
        let mut absent: BTreeSet<Key> = match kind {
            Kind::Node => self.nodes.all().map(|(node, _)| Key::Node(node.name.clone())).collect(),
            Kind::Budget => self.budgets.keys().cloned().map(Key::Budget).collect(),
            Kind::Pod => self.pods.values().map(|entry| Key::Pod(entry.pod.reference())).collect(),
            Kind::Group => {
                // The echo of an admission may be among the lost events.
                self.gangs.values_mut().for_each(|gang| gang.admitting = false);
                self.gangs
                    .iter()
                    .filter(|(_, gang)| gang.group.is_some())
                    .map(|(id, _)| Key::Group(id.clone()))
                    .collect()
            }
            Kind::Queue => {
                let queues = objects.iter().filter_map(|object| match object {
                    Object::Queue(queue) => Some((queue.name.clone(), queue.clone())),
                    _ => None,
                });
                return self.set_tree(Tree::of(queues.collect()));
            }
            _ => return,
        };
        let mut tombstones = BTreeSet::new();
        for object in objects {
            absent.remove(&object.key());
            if let Object::Pod(pod) = object {
                tombstones.extend(self.tombstones.get(&pod.uid).cloned());
            }
        }
        if kind == Kind::Pod {
            self.tombstones = tombstones;
        }
        absent.iter().for_each(|key| self.lose(key, touched));
        objects.iter().for_each(|object| self.see(object, touched));
        match kind {
            Kind::Pod if self.listed.contains(&kind) => self.presume_runs(),
            Kind::Pod => {
                self.count_exiting();
                self.find_cut_starts();
            }
            _ => {}
        }
    }

    fn see(&mut self, object: &Object, touched: &mut Touched) {
        match object {
            Object::Pod(pod) => self.see_pod(pod, touched),
            Object::Node(node) => self.nodes.set(&node.name, Some(node.clone())),
            Object::Group(group) => self.set_group(&group.name, Some(group.clone()), touched),
            Object::Queue(queue) if self.queues.tree.declared.get(&queue.name) != Some(queue) => {
                let mut declared = self.queues.tree.declared.clone();
                declared.insert(queue.name.clone(), queue.clone());
                self.set_tree(Tree::of(declared));
            }
            Object::Budget(budget) => {
                self.budgets.insert(budget.name.clone(), budget.clone());
                self.stir = Stir::Changed;
            }
            _ => {}
        }
    }

    fn lose(&mut self, key: &Key, touched: &mut Touched) {
        match key {
            Key::Pod(pod) => {
                self.tombstones.remove(&pod.uid);
                return self.lose_pod(&pod.uid, touched);
            }
            Key::Node(name) => {
                self.nodes.set(name, None);
                // The stuck pod that a claim has moved away from may go with its node.
                for place in self.claimed() {
                    self.pods.entry(place.pod.uid).and_modify(|entry| entry.moves = 0);
                }
            }
            Key::Group(id) => self.set_group(id, None, touched),
            Key::Queue(name) => {
                let mut declared = self.queues.tree.declared.clone();
                declared.remove(name);
                self.set_tree(Tree::of(declared));
            }
            Key::Budget(name) => _ = self.budgets.remove(name),
            _ => {}
        }
        self.stir = Stir::Changed;
    }

    fn set_tree(&mut self, tree: Tree) {
        self.queues.set_tree(tree);
        self.register = Lazy { index: Arc::default(), stale: self.gangs.keys().cloned().collect() };
        self.stir = Stir::Changed;
        self.gang_chores.extend(self.gangs.keys().cloned());
    }

    fn set_group(&mut self, id: &GangId, new: Option<Arc<Group>>, touched: &mut Touched) {
        let old = self.gangs.get(id).and_then(|gang| gang.group.clone());
        old.iter().for_each(|group| self.queues.promised -= &group.min_resources);
        new.iter().for_each(|group| self.queues.promised += &group.min_resources);
        self.stir_if(old != new);
        let ended = old.is_some_and(|old| new.as_ref().is_none_or(|new| new.uid != old.uid));
        self.edit_gang(id, |gang| {
            gang.admitting &= !ended && new.as_ref().is_some_and(|group| group.awaits_admission);
            gang.served &= !ended && new.as_ref().is_some_and(|group| !group.awaits_admission);
            gang.group = new;
            if ended {
                // Members that outlive their group are not taken for a namesake's failed start.
                (gang.refused_at, gang.grown, gang.ran, gang.presumed) = (None, false, None, true);
            }
        });
        if ended {
            self.forget(id, |_| false);
            self.clear_vetting(id);
            self.adoptions.retain(|_, group| group != id);
        }
        touched.insert(id.clone());
    }

    fn see_pod(&mut self, pod: &Arc<Pod>, touched: &mut Touched) {
        if self.tombstones.contains(&pod.uid) {
            return;
        }
        self.learn_adoption(pod, touched);
        let (pod, old) = (&self.adopted(pod), self.pods.get(&pod.uid));
        let retires =
            old.filter(|old| old.has_succeeded() && pod.terminating).map(|it| it.pod.clone());
        let was_bound =
            old.is_some_and(|old| old.pod.node.is_some() || old.node(Horizon::Now).is_some());
        let mut entry = Entry { pod: pod.clone(), ..old.cloned().unwrap_or_default() };
        let ending = pod.terminating || pod.phase != Phase::Active;
        if ending || pod.node.is_some() {
            (entry.grant, entry.timed_out, entry.vetted) = (Grant::None, false, false);
            entry.moves = 0;
        }
        if ending {
            entry.eviction = Eviction::None;
        }
        // The echo of a bind changes no sum, and is the commonest event of all.
        let is_echo = old.is_some_and(|old| {
            Horizon::BOTH.iter().all(|horizon| old.node(*horizon) == entry.node(*horizon))
                && differ_in_place_alone(&old.pod, pod)
                && (old.pod.nominated == pod.nominated || pod.gang().is_some())
        });
        // Whoever bound it may have bound the rest of its gang too.
        let bound_unseen = entry.runs() && !was_bound;
        let is_lost = match old {
            Some(old) => old.runs() && old.stays() && !entry.runs() && !entry.has_succeeded(),
            None => entry.is_leaving(),
        };
        let leaves_as_counted = old.is_some_and(Entry::is_leaving) && entry.is_leaving();
        touched.extend(old.and_then(|old| old.pod.gang().cloned()));
        if is_echo {
            self.replace_entry(entry);
        } else {
            self.take_entry(&pod.uid);
            self.put_entry(entry);
            self.stir = self.stir.max(Stir::Freed);
            self.stir_if(!leaves_as_counted);
        }
        if is_lost {
            self.vacate(pod);
        }
        if let Some(pod) = retires {
            self.retire(&pod);
        }
        if let Some(id) = pod.gang() {
            if bound_unseen {
                self.gangs.entry(id.clone()).or_default().presumed = true;
            }
            if self.gangs[id].membership != pod.membership {
                self.edit_gang(id, |gang| gang.membership = pod.membership.clone());
                self.stir = Stir::Changed;
            }
            touched.insert(id.clone());
        }
    }

    pub(super) fn lose_pod(&mut self, uid: &Uid, touched: &mut Touched) {
        if let Some(entry) = self.take_entry(uid) {
            touched.extend(entry.pod.gang().cloned());
            if entry.has_succeeded() {
                self.retire(&entry.pod);
            } else if entry.runs() && entry.stays() {
                self.vacate(&entry.pod);
            }
            self.pod_chores.remove(uid);
            self.cancel_timer(Timer::Retry(uid.clone()));
            self.stir = self.stir.max(Stir::Freed);
            self.stir_if(!entry.is_leaving());
        }
    }

    fn fire(&mut self, timer: &Timer, touched: &mut Touched) {
        match timer {
            Timer::Retry(uid) => {
                self.edit(uid, |entry| entry.resting = false);
                self.stir_if(self.pods.get(uid).is_some_and(Entry::is_unbound));
                self.pod_chores.insert(uid.clone());
            }
            Timer::Grace(id) | Timer::Forget(id) | Timer::Backoff(id) => {
                match timer {
                    Timer::Grace(_) => {
                        if self.gangs.get(id).is_some_and(|gang| gang.releasing) {
                            self.overdue.insert(id.clone());
                        }
                        self.vacated.remove(id);
                        self.stir = Stir::Changed;
                    }
                    Timer::Forget(_) if self.gangs.get(id).is_some_and(|it| !it.keeps_demand()) => {
                        let goes_on = self.gangs[id].is_alive();
                        self.forget(id, if goes_on { |it| it.retired > 0 } else { |_| false });
                    }
                    _ => {}
                }
                touched.insert(id.clone());
            }
            _ => {}
        }
    }
}

fn differ_in_place_alone(a: &Pod, b: &Pod) -> bool {
    // The pattern names every field, so a new one cannot be overlooked.
    macro_rules! equal {
        ($($field:ident)*) => {{
            let Pod { $($field,)* node: _, nominated: _, bound_with: _ } = a;
            $(*$field == b.$field)&&*
        }};
    }
    equal!(name uid created membership min role index priority precedence requests phase terminating
        stuck gated never_evicts protected labels topology constraints)
}
