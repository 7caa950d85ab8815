//! The one way in which a pod's entry changes, so that every sum and index follows it.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{GangId, NodeName, Phase, Pod, PodRef, Uid};

use super::Engine;
use super::entry::{Entry, Horizon, Horizons};
use super::filter::Filters;
use super::gang::{Gang, Member};
use super::nodes::Nodes;
use super::sign::Sign;
use super::sort::Sort;
use super::table::Table;

/// What a pod does in its slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Pending,
    Claimed,
    Bound,
    Leaving,
    Succeeded,
}

/// All that the books say of a pod. By default, nothing.
#[derive(Default)]
struct Footing {
    nodes: Horizons<Option<NodeName>>,
    slot: Option<Slot>,
    evicting: bool,
    runs: bool,
    /// It is terminating, and not stuck.
    exits: bool,
    nominee: bool,
}

impl Footing {
    fn of(entry: &Entry) -> Self {
        let slot = match entry.claim() {
            _ if entry.pod.phase == Phase::Succeeded => Slot::Succeeded,
            _ if !entry.stays() => Slot::Leaving,
            Some(_) => Slot::Claimed,
            None if entry.is_unbound() => Slot::Pending,
            None => Slot::Bound,
        };
        Self {
            nodes: Horizons::from_fn(|horizon| entry.node(horizon).cloned()),
            slot: entry.fills_slot().then_some(slot),
            evicting: entry.is_evicting(),
            runs: entry.runs(),
            exits: entry.pod.terminating && !entry.pod.stuck,
            nominee: entry.is_nominee(),
        }
    }
}

/// The books, open at one gang or at other schedulers' pods.
struct Books<'a> {
    gang: Option<&'a mut Gang>,
    pods: &'a mut Table<Uid, Entry>,
    nodes: &'a mut Nodes,
    filters: &'a mut Horizons<Filters>,
    evicting: &'a mut BTreeSet<Uid>,
    nominees: &'a mut BTreeSet<Uid>,
}

impl Books<'_> {
    fn rebook(&mut self, pod: &Arc<Pod>, old: &Footing, new: &Footing) {
        for horizon in Horizon::BOTH.into_iter().filter(|at| old.nodes[*at] != new.nodes[*at]) {
            let (old, new) = (old.nodes[horizon].as_ref(), new.nodes[horizon].as_ref());
            for (node, sign) in Sign::of_change(old, new) {
                self.nodes.charge(node, horizon, &pod.requests, self.gang.is_none(), sign);
                match sign {
                    Sign::Plus => self.filters[horizon].insert(pod, node),
                    Sign::Minus => self.filters[horizon].remove(pod, node),
                }
                if pod.stuck && pod.terminating {
                    self.nodes.charge_stuck(node, &pod.requests, sign);
                } else if let Some(gang) = &mut self.gang {
                    sign.add(&mut gang.seated[horizon], 1);
                    sign.apply(&mut gang.taken[horizon], &pod.requests);
                }
            }
        }
        if let Some(sign) = Sign::of_switch(old.evicting, new.evicting) {
            sign.enrol(self.evicting, pod.uid.clone());
        }
        if let Some(sign) = Sign::of_switch(old.nominee, new.nominee) {
            sign.enrol(self.nominees, pod.uid.clone());
        }
        let Some(gang) = self.gang.as_mut() else { return };
        if let Some(sign) = Sign::of_switch(old.exits, new.exits) {
            sign.add(&mut gang.exiting, 1);
        }
        if let Some(sign) = Sign::of_switch(old.runs, new.runs) {
            sign.add(&mut gang.class_of(pod).running, 1);
        }
        if old.slot == new.slot {
            return;
        }
        let class = gang.class_of(pod);
        class.since = class.since.min(pod.created);
        for (slot, sign) in Sign::of_change(old.slot, new.slot) {
            sign.add(&mut class.filled, 1);
            match slot {
                Slot::Pending => {
                    sign.enrol(&mut class.pending, Member::of(pod));
                    class.sorts.count(Sort::of(pod), sign);
                }
                Slot::Claimed => sign.enrol(&mut class.claimed, Member::of(pod)),
                Slot::Bound => sign.enrol(&mut class.bound, Member::of(pod)),
                Slot::Succeeded => sign.add(&mut class.succeeded, 1),
                Slot::Leaving => {}
            }
        }
    }
}

impl Engine {
    /// Opens the books at a gang, and afterwards moves its queue's charges along.
    fn with_books<R>(&mut self, id: Option<&GangId>, change: impl FnOnce(&mut Books) -> R) -> R {
        let gang = id.map(|id| self.gangs.entry(id.clone()).or_default());
        let lists = |gang: &Gang| {
            [gang.total(|class| class.pending.len()), gang.total(|class| class.claimed.len())]
                .map(|count| if count > 0 { Sign::Plus } else { Sign::Minus })
        };
        let before = gang.as_deref().map(|gang| (gang.bill(), lists(gang)));
        let mut books = Books {
            gang,
            pods: &mut self.pods,
            nodes: &mut self.nodes,
            filters: &mut self.filters,
            evicting: &mut self.evicting,
            nominees: &mut self.nominees,
        };
        let result = change(&mut books);
        if let (Some(id), Some(gang), Some((bill, listed))) = (id, books.gang, before) {
            self.queues.rebill(bill, gang.bill());
            let sets = [&mut self.waiting, &mut self.claimants];
            for ((set, old), new) in sets.into_iter().zip(listed).zip(lists(gang)) {
                if old != new {
                    new.enrol(set, id.clone());
                }
            }
            self.register.outdate(id);
        }
        result
    }

    pub(super) fn edit_gang(&mut self, id: &GangId, change: impl FnOnce(&mut Gang)) {
        self.with_books(Some(id), |books| books.gang.as_deref_mut().map(change));
    }

    /// Edits what the engine has done about a pod, and not the pod itself. An edit that is undone
    /// leaves no trace, so plans are tried with it too.
    pub(super) fn edit(&mut self, uid: &Uid, change: impl FnOnce(&mut Entry)) {
        self.edit_members([(uid, change)]);
    }

    /// Edits members of one gang.
    pub(super) fn edit_members<'a>(
        &mut self,
        edits: impl IntoIterator<Item = (&'a Uid, impl FnOnce(&mut Entry))>,
    ) {
        let mut edits = edits.into_iter().peekable();
        let Some(first) = edits.peek().and_then(|(uid, _)| self.pods.get(*uid)) else { return };
        self.with_books(first.pod.gang().cloned().as_ref(), |books| {
            for (uid, change) in edits {
                let Some(entry) = books.pods.get_mut(uid) else { continue };
                let old = Footing::of(entry);
                change(entry);
                let (pod, new) = (entry.pod.clone(), Footing::of(entry));
                books.rebook(&pod, &old, &new);
            }
        });
    }

    pub(super) fn take_entry(&mut self, uid: &Uid) -> Option<Entry> {
        let entry = self.pods.remove(uid)?;
        self.with_books(entry.pod.gang(), |books| {
            books.rebook(&entry.pod, &Footing::of(&entry), &Footing::default());
            books.gang.iter_mut().for_each(|gang| _ = gang.pods.remove(uid));
        });
        Some(entry)
    }

    pub(super) fn put_entry(&mut self, entry: Entry) {
        let pod = &entry.pod;
        self.with_books(pod.gang(), |books| {
            books.rebook(pod, &Footing::default(), &Footing::of(&entry));
            books.gang.iter_mut().for_each(|gang| _ = gang.pods.insert(pod.uid.clone()));
        });
        self.pods.insert(pod.uid.clone(), entry);
    }

    /// Replaces an entry with one that takes the same room.
    pub(super) fn replace_entry(&mut self, entry: Entry) {
        if let Some(sign) = Sign::of_switch(self.pods[&entry.pod.uid].runs(), entry.runs())
            && let Some(gang) = entry.pod.gang().and_then(|id| self.gangs.get_mut(id))
        {
            sign.add(&mut gang.class_of(&entry.pod).running, 1);
        }
        for horizon in Horizon::BOTH {
            entry
                .node(horizon)
                .into_iter()
                .for_each(|at| self.filters[horizon].insert(&entry.pod, at));
        }
        self.pods.insert(entry.pod.uid.clone(), entry);
    }

    pub(super) fn reference(&self, uid: &Uid) -> PodRef {
        self.pods[uid].pod.reference()
    }
}
