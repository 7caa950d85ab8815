//! How events change the cache.

use std::sync::Arc;

use foldhash::HashSet;
use quiesce_api::{Event, GangId, Key, Kind, Object, Phase, Pod, Timer, Uid};

use super::Cache;
use super::pod::{CachedPod, has_succeeded, runs};
use crate::spec::gang::history::History;
use crate::spec::gang::phase::RunHistory;
use crate::spec::queue::pools::named_pools;
use crate::spec::queue::tree::fallback_leaves;

impl Cache {
    pub fn handle(&mut self, event: &Event) {
        self.absorb(event);
        self.update_histories();
    }

    /// Takes in an event, and leaves the histories behind.
    pub fn absorb(&mut self, event: &Event) {
        match event {
            Event::Seen { object } => self.upsert(object),
            Event::Gone { key } => self.drop_object(key),
            Event::Listed { kind, objects } => self.replace_all(*kind, objects),
            Event::Answered { write, outcome } => self.handle_answer(write, *outcome),
            Event::Fired { timer: Timer::Forget(gang) } if !self.keeps_demand(gang) => {
                self.forget(gang);
            }
            Event::Recalled { demands } => {
                for demand in demands {
                    self.recall(demand);
                }
            }
            Event::Abandoned { gang } => self.stop_expecting_replacements(gang),
            _ => {}
        }
    }

    /// Whatever a list lacks was deleted while the watch was down.
    fn replace_all(&mut self, kind: Kind, objects: &[Object]) {
        let present: HashSet<Key> = objects.iter().map(Object::key).collect();
        for key in self.keys(kind).iter().filter(|key| !present.contains(key)) {
            self.drop_object(key);
        }
        if kind == Kind::Pod {
            let uids: HashSet<&Uid> = present.iter().filter_map(pod_uid).collect();
            self.deleted.retain(|uid| uids.contains(uid));
        }
        for object in objects {
            self.upsert(object);
        }
        let is_first_list = self.listed.insert(kind);
        match kind {
            Kind::Pod if is_first_list => {
                self.count_exiting();
                self.find_interrupted_starts();
            }
            Kind::Pod => self.presume_runs(),
            Kind::Group => self.admitting.clear(),
            _ => {}
        }
    }

    fn keys(&self, kind: Kind) -> Vec<Key> {
        match kind {
            Kind::Node => self.nodes.keys().cloned().map(Key::Node).collect(),
            Kind::Queue => self.queues.keys().cloned().map(Key::Queue).collect(),
            Kind::Group => self.groups.keys().cloned().map(Key::Group).collect(),
            Kind::Budget => self.budgets.keys().cloned().map(Key::Budget).collect(),
            Kind::Pod => {
                self.pods.values().map(|cached| Key::Pod(cached.pod.reference())).collect()
            }
            _ => Vec::new(),
        }
    }

    fn upsert(&mut self, object: &Object) {
        match object {
            Object::Node(node) => _ = self.nodes.insert(node.name.clone(), node.clone()),
            Object::Queue(queue) => {
                self.queues.insert(queue.name.clone(), queue.clone());
                self.follow_queues();
            }
            Object::Budget(budget) => _ = self.budgets.insert(budget.name.clone(), budget.clone()),
            Object::Group(group) => {
                let before = self.groups.insert(group.name.clone(), group.clone());
                if before.is_some_and(|namesake| namesake.uid != group.uid) {
                    self.end_group(&group.name);
                }
                match group.awaits_admission {
                    true => self.had_pods.remove(&group.name),
                    false => self.admitting.remove(&group.name),
                };
            }
            Object::Pod(pod) if !self.deleted.contains(&pod.uid) => self.upsert_pod(pod),
            _ => {}
        }
    }

    pub fn follow_queues(&mut self) {
        self.fallback_leaves = fallback_leaves(&self.queues);
        self.pools = named_pools(&self.queues);
    }

    fn upsert_pod(&mut self, pod: &Arc<Pod>) {
        let before = self.pods.get(&pod.uid).cloned().unwrap_or_default();
        self.learn_adoption(&before.pod.membership, &pod.membership);
        if has_succeeded(&before.pod) && pod.terminating {
            self.retire(&before.pod);
        }
        let pod = self.adopted(pod);
        // Whoever bound it may have bound the rest of its gang too.
        let is_ours = before.binding.is_some() || before.pod.node.is_some();
        if let Some(gang) = pod.gang().filter(|_| runs(&pod) && !is_ours) {
            self.histories.entry(gang.clone()).or_default().run.presume_whole();
        }
        let cached = if pod.terminating || pod.phase != Phase::Active {
            CachedPod { pod, ..CachedPod::default() }
        } else if pod.node.is_some() {
            CachedPod { pod, eviction: before.eviction, ..CachedPod::default() }
        } else {
            CachedPod { pod, ..before }
        };
        self.pods.insert(cached.pod.uid.clone(), cached);
    }

    fn drop_object(&mut self, key: &Key) {
        match key {
            Key::Node(name) => {
                self.nodes.remove(name);
                // The stuck pod that a claim has moved away from may go with its node.
                for cached in self.pods.values_mut().filter(|cached| cached.claimed.is_some()) {
                    cached.moves = 0;
                }
            }
            Key::Queue(name) => {
                self.queues.remove(name);
                self.follow_queues();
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

    pub(super) fn drop_pod(&mut self, uid: &Uid) {
        if let Some(cached) = self.pods.remove(uid).filter(|cached| has_succeeded(&cached.pod)) {
            self.retire(&cached.pod);
        }
    }

    /// Members that outlive their group start afresh under a namesake, and are not taken for a
    /// failed start there.
    fn end_group(&mut self, name: &GangId) {
        self.histories
            .insert(name.clone(), History { run: RunHistory::PresumedWhole, ..History::default() });
        self.adoptions.retain(|_, group| group != name);
        self.admitting.remove(name);
        self.had_pods.remove(name);
    }
}

fn pod_uid(key: &Key) -> Option<&Uid> {
    match key {
        Key::Pod(pod) => Some(&pod.uid),
        _ => None,
    }
}
