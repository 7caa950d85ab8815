//! Queues: the tree, what is charged to it, and the order in which gangs stand.
//!
//! [`Quota`] says whether limits and reservations admit some members. [`Ranking`] says where a unit
//! stands, and who waits behind whom. Both look at the cache, and neither at any one node.

mod accounts;
mod admission;
mod budgets;
mod cover;
mod demand;
mod line;
mod pools;
mod quota;
mod rank;
mod ranking;
mod shares;
mod span;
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
pub use self::line::{Allowance, LineMemo, OwedToOthers, Packing};
pub use self::quota::Quota;
pub use self::rank::{Rank, Units};
use self::ranking::LazyStandings;
pub use self::ranking::{News, Ranking};
pub use self::span::{Position, Round, Span};
pub use self::standing::Standings;
pub use self::tree::Tree;
use super::cache::{Bill, Cache, Delta, Horizon};
use super::table::{Lazy, Memo};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Queues {
    accounts: Accounts,
    demand: Lazy<DemandIndex, GangId>,
    standings: Memo<LazyStandings>,
    news: Memo<News>,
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
        *self.standings = LazyStandings::default();
        *self.news = News { is_all_new: true, ..News::default() };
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

    /// The only way to the index of demand, which first catches up.
    pub fn ranking<'a>(&'a mut self, cache: &'a Cache) -> Ranking<'a> {
        let (quota, news) = (Quota::new(cache, &self.accounts), &mut *self.news);
        for id in self.demand.take_stale() {
            let entry = quota.demand_of(&id);
            if self.demand.index.entry(&id).map(|old| &**old) == entry.as_ref() {
                continue;
            }
            let index = Arc::make_mut(&mut self.demand.index);
            news.lanes.extend(index.contenders(&id).iter().map(|(_, lane)| lane.clone()));
            index.replace(quota.tree(), &id, entry);
            news.lanes.extend(index.contenders(&id).iter().map(|(_, lane)| lane.clone()));
            self.standings.outdate(&id);
            news.changed.push(id);
        }
        Ranking { quota, demand: &self.demand.index, standings: &mut self.standings, news }
    }

    pub fn ledger(&self) -> BTreeMap<QueueName, Resources> {
        let used = self.accounts.usage().iter().map(|(name, it)| (name, &it.taken[Horizon::Now]));
        let used = used.filter(|(_, taken)| !taken.is_empty());
        used.map(|(name, taken)| (name.clone(), taken.without_pools())).collect()
    }

    /// The first part that differs from what follows from a [recount](Cache::recounted).
    pub fn miscount(&self, cache: &Cache, everything: &Delta) -> Option<&'static str> {
        let (demand, standings, news) = Default::default();
        let mut fresh = Self { accounts: self.accounts.emptied(), demand, standings, news };
        fresh.follow(cache, everything);
        if fresh.accounts != self.accounts {
            return Some("accounts");
        }
        let mut kept = self.clone();
        let (mut kept, mut fresh) = (kept.ranking(cache), fresh.ranking(cache));
        if kept.demand != fresh.demand {
            return Some("demand");
        }
        let has_standings = kept.standings.known.is_some();
        (has_standings && !kept.standings().agrees_with(fresh.standings())).then_some("standings")
    }
}
