//! Queues: the tree, what is charged to it, and the order in which gangs stand.
//!
//! [`Quota`] says whether limits and reservations admit some members. [`Ranking`] says where a unit
//! stands, and who waits behind whom. Both look at the cache, and neither at any one node.

mod accounts;
mod admission;
mod budgets;
mod demand;
mod line;
mod pools;
mod quota;
mod rank;
mod shares;
mod standing;
mod tree;
mod walk;

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Event, GangId, Key, Kind, Object, QueueName, Resources};

use self::accounts::Accounts;
pub use self::accounts::Promises;
pub use self::admission::AdmissionWait;
use self::demand::DemandIndex;
pub use self::demand::Lane;
pub use self::line::{Allowance, OwedToOthers, Packing};
pub use self::quota::Quota;
pub use self::rank::{Rank, Units};
pub use self::standing::{Ranking, Standings};
pub use self::tree::Tree;
pub use self::walk::{Round, Span};
use super::cache::{Bill, Cache, Delta, Horizon};
use super::table::Lazy;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Queues {
    accounts: Accounts,
    demand: Lazy<DemandIndex, GangId>,
}

impl Queues {
    /// Takes in an event about queues. Says whether the tree was replaced.
    pub fn observe(&mut self, cache: &Cache, event: &Event) -> bool {
        let old = &self.accounts.tree().declared;
        let declared = match event {
            Event::Seen { object: Object::Queue(queue) } if old.get(&queue.name) != Some(queue) => {
                let mut declared = old.clone();
                declared.insert(queue.name.clone(), queue.clone());
                declared
            }
            Event::Gone { key: Key::Queue(name) } => {
                let mut declared = old.clone();
                declared.remove(name);
                declared
            }
            Event::Listed { kind: Kind::Queue, objects } => {
                let queues = objects.iter().filter_map(|object| match object {
                    Object::Queue(queue) => Some((queue.name.clone(), queue.clone())),
                    _ => None,
                });
                queues.collect()
            }
            _ => return false,
        };
        self.accounts.set_tree(Tree::of(declared));
        self.demand =
            Lazy { index: Arc::default(), stale: cache.gangs().keys().cloned().collect() };
        true
    }

    /// Follows the update of the cache that gave this delta.
    pub fn follow(&mut self, cache: &Cache, delta: &Delta) {
        for (id, old) in &delta.bills {
            self.accounts.rebill(old.as_ref(), cache.gangs().get(id).and_then(Bill::of).as_ref());
        }
        for (group, change) in &delta.groups {
            self.accounts.count_promise(&group.min_resources, *change);
        }
        for id in delta.bills.iter().map(|(id, _)| id).chain(&delta.touched) {
            self.demand.outdate(id);
        }
    }

    pub fn quota<'a>(&'a self, cache: &'a Cache) -> Quota<'a> {
        Quota::new(cache, &self.accounts)
    }

    /// The only way to the index of demand, which first catches up, and `standings` with it.
    pub fn ranking<'a>(
        &'a mut self,
        cache: &'a Cache,
        standings: &'a mut Standings,
    ) -> Ranking<'a> {
        let quota = Quota::new(cache, &self.accounts);
        for id in self.demand.take_stale() {
            let entry = quota.demand_of(&id);
            if self.demand.index.entry(&id) != entry.as_ref() {
                Ranking::new(quota, &self.demand.index, standings).replace(&id, entry.as_ref());
                Arc::make_mut(&mut self.demand.index).replace(quota.tree(), &id, entry);
            }
        }
        Ranking::new(quota, &self.demand.index, standings)
    }

    pub fn ledger(&self) -> BTreeMap<QueueName, Resources> {
        let used = self.accounts.usage().iter().map(|(name, it)| (name, &it.taken[Horizon::Now]));
        let used = used.filter(|(_, taken)| !taken.is_empty());
        used.map(|(name, taken)| (name.clone(), taken.without_pools())).collect()
    }

    /// The first part that differs from what follows from a [recount](Cache::recounted).
    pub fn miscount(&self, cache: &Cache, everything: &Delta) -> Option<&'static str> {
        let mut fresh = Self { accounts: self.accounts.emptied(), demand: Lazy::default() };
        fresh.follow(cache, everything);
        if fresh.accounts != self.accounts {
            return Some("accounts");
        }
        let mut kept = self.clone();
        for queues in [&mut kept, &mut fresh] {
            queues.ranking(cache, &mut Standings::default());
        }
        (kept.demand.index != fresh.demand.index).then_some("demand")
    }
}
