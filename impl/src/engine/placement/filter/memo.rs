//! Counts that spare the filters a walk over every pod for every node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use quiesce_api::{Event, Key, Kind, Node, Object, Pod, Text};

use super::inter_pod::Selected;
use super::spread::Distribution;
use super::{Change, Filters, Objects};

/// How many answers of each sort are kept. Each costs a little whenever a pod comes or goes.
const MOST_REMEMBERED: usize = 32;

/// For each key, a multiset of values. What is counted down to zero leaves no trace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Counts<K, V>(BTreeMap<K, BTreeMap<V, u32>>);

/// Answers that were worked out on demand and are kept up to date since.
///
/// They follow from the rest of the filters, so all memos are equal.
#[derive(Debug, Default)]
pub(super) struct Memo(Mutex<Answers>);

#[derive(Clone, Debug, Default)]
pub(super) struct Answers {
    pub selected: Vec<Selected>,
    pub spreads: Vec<Distribution>,
    pub allotment: Option<Allotment>,
    /// A placed pod's anti-affinity was the first thing found against some node.
    pub has_repelled: bool,
}

/// The free volumes that go to the unbound claims of placed pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Allotment {
    pub by_claim: BTreeMap<Text, Text>,
    pub taken: BTreeSet<Text>,
}

/// The answer that is sought, worked out if it is not known. The oldest makes room for it.
pub(super) fn remembered<T>(
    known: &mut Vec<T>,
    sought: impl Fn(&T) -> bool,
    work_out: impl FnOnce() -> T,
) -> &T {
    let at = known.iter().rposition(sought).unwrap_or_else(|| {
        if known.len() == MOST_REMEMBERED {
            known.remove(0);
        }
        known.push(work_out());
        known.len() - 1
    });
    &known[at]
}

impl<K, V> Default for Counts<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Clone + Ord, V: Clone + Ord> Counts<K, V> {
    pub(super) fn count(&mut self, key: &K, value: &V, change: Change) {
        let values = self.0.entry(key.clone()).or_default();
        match (change, values.get_mut(value)) {
            (Change::Add, Some(count)) => *count += 1,
            (Change::Add, None) => _ = values.insert(value.clone(), 1),
            (Change::Remove, Some(count @ 2..)) => *count -= 1,
            (Change::Remove, _) => _ = values.remove(value),
        }
        if values.is_empty() {
            self.0.remove(key);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, key: &K, value: &V) -> bool {
        self.0.get(key).is_some_and(|values| values.contains_key(value))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    pub(super) fn counts_of(&self, key: &K) -> BTreeMap<V, u32> {
        self.0.get(key).cloned().unwrap_or_default()
    }

    /// The distinct values of a key, in order.
    pub(super) fn of<'a>(&'a self, key: &K) -> impl Iterator<Item = &'a V> + use<'a, K, V> {
        self.0.get(key).into_iter().flat_map(BTreeMap::keys)
    }
}

impl Memo {
    pub(super) fn open(&self) -> MutexGuard<'_, Answers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answers(&mut self) -> &mut Answers {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a pod without constraints of its own can change no answer.
    pub(super) fn is_empty(&mut self) -> bool {
        self.answers().selected.is_empty() && self.answers().spreads.is_empty()
    }

    pub(super) fn count(&mut self, objects: &Objects, pod: &Pod, node: &Node, change: Change) {
        let answers = self.answers();
        for selected in &mut answers.selected {
            selected.count(objects, pod, node, change);
        }
        for spread in &mut answers.spreads {
            spread.count(pod, node, change);
        }
        if !pod.constraints.mounts.is_empty() {
            answers.allotment = None;
        }
    }

    pub(super) fn objects_changed(&mut self, event: &Event) {
        match event {
            Event::Seen { object: Object::Namespace(_) }
            | Event::Gone { key: Key::Namespace(_) }
            | Event::Listed { kind: Kind::Namespace, .. } => self.answers().selected.clear(),
            _ => self.answers().allotment = None,
        }
    }
}

impl Filters {
    /// Whether a placed pod's anti-affinity has kept a pod from a node since this was last asked.
    pub fn take_repulsion(&mut self) -> bool {
        std::mem::take(&mut self.memo.answers().has_repelled)
    }

    /// Whether each remembered answer is what it would be if it were worked out now.
    pub fn memo_is_current(&self) -> bool {
        let Answers { selected, spreads, allotment, .. } = self.memo.open().clone();
        selected.iter().all(|known| *known == self.count_selected(&known.terms))
            && spreads.iter().all(|known| *known == self.count_spread(known.emptied()))
            && allotment.is_none_or(|known| known == self.allot())
    }
}

impl Clone for Memo {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.open().clone()))
    }
}

impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Memo {}
