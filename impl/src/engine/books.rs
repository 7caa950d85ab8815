//! The one way in which a pod's entry changes, so that every sum and index follows it.

use quiesce_api::{GangId, Phase, PodRef, Uid};

use super::Engine;
use super::entry::{Entry, Horizon};
use super::gang::{Gang, Member};
use super::nodes::Sign;

impl Engine {
    /// Edits an entry. An edit that is undone leaves no trace, so plans are tried with it too.
    pub(super) fn edit(&mut self, uid: &Uid, change: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.take_entry(uid) {
            change(&mut entry);
            self.put_entry(entry);
        }
    }

    pub(super) fn take_entry(&mut self, uid: &Uid) -> Option<Entry> {
        let entry = self.pods.remove(uid)?;
        self.book(&entry, Sign::Minus);
        Some(entry)
    }

    pub(super) fn put_entry(&mut self, entry: Entry) {
        self.book(&entry, Sign::Plus);
        self.pods.insert(entry.pod.uid.clone(), entry);
    }

    /// Edits a gang, and moves its queue's charges along.
    pub(super) fn edit_gang(&mut self, id: &GangId, change: impl FnOnce(&mut Gang)) {
        let gang = self.gangs.entry(id.clone()).or_default();
        self.queues.book(gang, Sign::Minus);
        change(gang);
        self.queues.book(gang, Sign::Plus);
        let sign = |count: usize| if count > 0 { Sign::Plus } else { Sign::Minus };
        sign(gang.total(|class| class.pending.len())).enrol(&mut self.waiting, id.clone());
        sign(gang.total(|class| class.claimed.len())).enrol(&mut self.claimants, id.clone());
    }

    fn book(&mut self, entry: &Entry, sign: Sign) {
        let pod = &entry.pod;
        for horizon in Horizon::BOTH {
            let Some(node) = entry.node(horizon) else { continue };
            self.nodes.charge(node, horizon, &pod.requests, pod.gang().is_none(), sign);
            match sign {
                Sign::Plus => self.filters[horizon].insert(pod, node),
                Sign::Minus => self.filters[horizon].remove(pod, node),
            }
        }
        if entry.is_evicting() {
            sign.enrol(&mut self.evicting, pod.uid.clone());
        }
        if let Some(id) = pod.gang() {
            self.edit_gang(id, |gang| gang.book(entry, sign));
        }
    }

    pub(super) fn reference(&self, uid: &Uid) -> PodRef {
        self.pods[uid].pod.reference()
    }
}

impl Gang {
    fn book(&mut self, entry: &Entry, sign: Sign) {
        let pod = &entry.pod;
        sign.enrol(&mut self.pods, pod.uid.clone());
        for horizon in Horizon::BOTH.into_iter().filter(|horizon| entry.node(*horizon).is_some()) {
            sign.count(&mut self.seated[horizon]);
            sign.apply(&mut self.taken[horizon], &pod.requests);
        }
        if !entry.fills_slot() {
            return;
        }
        let class = self.class_of(pod);
        class.since = class.since.min(pod.created);
        sign.count(&mut class.filled);
        if pod.phase == Phase::Succeeded {
            sign.count(&mut class.succeeded);
        } else if entry.stays() {
            let members = match entry.claim() {
                Some(_) => &mut class.claimed,
                None if entry.is_unbound() => &mut class.pending,
                None => &mut class.bound,
            };
            sign.enrol(members, Member::of(pod));
        }
    }
}
