//! Whether a gang may start in its queue, and whether limits and reservations admit more of it.

use std::collections::BTreeMap;

use quiesce_api::{GangId, QueueName, Resources};

use super::accounts::{Accounts, Promises, Proposal};
use super::{OwedToOthers, Rank, Tree, Units};
use crate::engine::cache::{Cache, Gang, GangPhase, Horizon, MemberSet, Usage};

/// The queues' accounts, beside the cache that they follow.
#[derive(Clone, Copy)]
pub struct Quota<'a> {
    pub(super) cache: &'a Cache,
    pub(super) accounts: &'a Accounts,
}

impl<'a> Quota<'a> {
    pub(super) fn new(cache: &'a Cache, accounts: &'a Accounts) -> Self {
        Self { cache, accounts }
    }

    pub fn cache(self) -> &'a Cache {
        self.cache
    }

    pub fn tree(self) -> &'a Tree {
        self.accounts.tree()
    }

    /// What the gangs of each queue have.
    pub fn usage(self) -> &'a BTreeMap<QueueName, Usage> {
        self.accounts.usage()
    }

    /// The position of the gang's leaf, if the gang may start there. A queue that starts nothing new
    /// still lets a running gang replace what it loses.
    pub fn open_leaf(self, id: &GangId) -> Option<usize> {
        let gang = self.cache.gangs().get(id).filter(|gang| gang.is_supported())?;
        let (tree, queue) = (self.tree(), gang.queue()?);
        let to_replace = || gang.lost_a_member().then(|| tree.charged_leaf(queue));
        tree.open_leaf(queue, id).or_else(to_replace)
    }

    /// What a gang could start next, once for each pool that it could start in.
    pub fn contenders(self, id: &GangId) -> Vec<Rank> {
        let ranks = self.next_ranks(id);
        if self.cache.pools().is_empty() {
            return ranks;
        }
        let in_each_pool =
            |rank: Rank| match self.cache.pools_to_try(self.cache.gang(id), rank.class) {
                Some(pools) => pools.into_iter().map(|it| rank.clone().in_pool(Some(it))).collect(),
                None => vec![rank],
            };
        ranks.into_iter().flat_map(in_each_pool).collect()
    }

    /// Its minimum, or one more member of some class.
    fn next_ranks(self, id: &GangId) -> Vec<Rank> {
        let gang = self.cache.gang(id);
        if self.open_leaf(id).is_none() || !gang.is_solo() && gang.claimed() > 0 {
            return Vec::new();
        }
        match gang.phase() {
            GangPhase::Pending
            | GangPhase::FailedStart
            | GangPhase::Degraded
            | GangPhase::Growing => vec![Rank::of(id, gang, None)],
            GangPhase::Running | GangPhase::Solo if gang.knows_its_minimum() => {
                let classes = gang.classes.iter().enumerate();
                let waiting = classes.filter(|(_, class)| !class.pending.is_empty());
                waiting.map(|(at, _)| Rank::of(id, gang, Some(at))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The unit that a contender would add.
    pub fn next_unit(self, rank: &Rank) -> Option<Units> {
        Some(Units::one(self.cache, rank, self.cache.gang(&rank.gang), self.open_leaf(&rank.gang)?))
    }

    /// Whether quota lets the members start.
    pub fn admits(self, members: &MemberSet, owed: &OwedToOthers, horizon: Horizon) -> bool {
        let breaks_promise = |share| self.breaks_promise(members, horizon, share);
        self.exceeded_limit(members, horizon).is_none()
            && !self.takes_reserved(members, Some(horizon), Promises::Ignored)
            && !owed.share.as_ref().is_some_and(breaks_promise)
            && (horizon == Horizon::Now || self.exceeded_allowance(members, owed).is_none())
    }

    /// Whether limits and reservations would admit the members once all other gangs have ended.
    pub fn admits_alone(self, members: &MemberSet) -> bool {
        self.is_within_limits_alone(members)
            && !self.takes_reserved(members, None, Promises::Counted)
    }

    /// The same of limits only.
    pub fn is_within_limits_alone(self, members: &MemberSet) -> bool {
        self.first_exceeded_limit(&members.gang, &members.charge(), None).is_none()
    }

    /// The highest branch whose limit the members would exceed.
    pub fn exceeded_limit(self, members: &MemberSet, horizon: Horizon) -> Option<usize> {
        self.first_exceeded_limit(&members.gang, &members.charge(), Some(horizon))
    }

    /// The same for any members of a gang that are charged at least this, once leaving pods are gone.
    pub fn limit_exceeded_by(self, id: &GangId, charge: &Resources) -> Option<usize> {
        self.first_exceeded_limit(id, charge, Some(Horizon::Later))
    }

    /// Whether the members would take room that is idle but reserved or promised.
    pub fn takes_reserved(
        self,
        members: &MemberSet,
        horizon: Option<Horizon>,
        promises: Promises,
    ) -> bool {
        let limit = self.cluster_limit(promises);
        let exceeds = |it| self.accounts.exceeds(self.tree().cluster(), &it, &limit);
        !limit.is_empty() && self.propose(members, horizon, promises).is_some_and(exceeds)
    }

    /// Whether the limits above the members hold them beside the places that degraded gangs keep.
    pub fn spares_vacated(self, members: &MemberSet) -> bool {
        let (kept, tree) = (self.cache.places_kept_from(&members.gang), self.tree());
        if kept.is_empty() {
            return true;
        }
        let proposal = self.propose(members, Some(Horizon::Later), Promises::Counted);
        let Some((proposal, leaf)) = proposal.zip(self.open_leaf(&members.gang)) else {
            return true;
        };
        tree.branches[leaf].path.iter().all(|at| {
            let is_below = |queue| tree.branches[tree.charged_leaf(queue)].path.contains(at);
            // A gang that is charged its `min_resources` has kept its quota anyway.
            let counts = |gang: &'a Gang| gang.queue().is_some_and(is_below) && !gang.has_promise();
            let kept: Resources =
                kept.iter().filter(|it| counts(it.gang)).map(|it| it.requests).sum();
            let limit = tree.branches[*at].queue.limit.iter();
            let left =
                limit.map(|(name, most)| (name.clone(), most.saturating_sub(kept.get(name))));
            !self.accounts.exceeds(*at, &proposal, &left.collect())
        })
    }

    /// The members' gang takes their size more. Without a horizon, it does so in a cluster in which
    /// none of our other gangs runs.
    pub(super) fn propose(
        self,
        members: &MemberSet,
        horizon: Option<Horizon>,
        promises: Promises,
    ) -> Option<Proposal> {
        self.propose_size(&members.gang, &members.charge(), horizon, promises)
    }

    pub(super) fn propose_size(
        self,
        id: &GangId,
        size: &Resources,
        horizon: Option<Horizon>,
        promises: Promises,
    ) -> Option<Proposal> {
        let gang = self.cache.gang(id);
        let own = horizon.or(Some(Horizon::Later).filter(|_| !gang.is_solo()));
        let mut taken = own.map(|horizon| gang.taken[horizon].clone()).unwrap_or_default();
        taken += size;
        let (less, more) = match promises {
            Promises::Counted => (horizon.map(|it| gang.charge(it)), gang.charge_for(taken)),
            Promises::Ignored => (horizon.map(|it| gang.taken[it].clone()), taken),
        };
        let leaf = self.tree().charged_leaf(gang.queue()?);
        Some(Proposal { leaf, less: less.unwrap_or_default(), more, horizon, promises })
    }

    /// What our pods may take in all, of each resource that is reserved or promised.
    pub(super) fn cluster_limit(self, promises: Promises) -> Resources {
        let nodes = self.cache.nodes();
        let promised = self.accounts.promised().iter().filter(|_| promises == Promises::Counted);
        let left = |name| nodes.supply().get(name).saturating_sub(nodes.foreign().get(name));
        let named = promised.chain(self.tree().reserved.iter());
        named.map(|(name, _)| (name.clone(), left(name))).collect()
    }

    fn first_exceeded_limit(
        self,
        id: &GangId,
        charge: &Resources,
        horizon: Option<Horizon>,
    ) -> Option<usize> {
        let tree = self.tree();
        let leaf = tree.charged_leaf(self.cache.gang(id).queue()?);
        if !tree.is_limited(leaf) {
            return None;
        }
        let proposal = self.propose_size(id, charge, horizon, Promises::Counted)?;
        let mut path = tree.branches[leaf].path.iter().copied();
        path.find(|at| self.accounts.exceeds(*at, &proposal, &tree.branches[*at].queue.limit))
    }

    /// Whether the members would take room that is promised to running gangs. No promise keeps a
    /// queue from its fair `share`.
    fn breaks_promise(self, members: &MemberSet, horizon: Horizon, share: &Resources) -> bool {
        let proposal = || self.propose(members, Some(Horizon::Later), Promises::Counted);
        self.takes_reserved(members, Some(horizon), Promises::Counted)
            && proposal().is_some_and(|proposal| self.accounts.exceeds_share(&proposal, share))
    }
}
