//! The eviction rule: which units a starving gang may take.
//!
//! `model/src/spec/reclaim.rs` and `preemption.rs` state the same rule, and the checker holds this
//! file to them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use quiesce_api::{GangId, Resources, Rule, Uid};

use crate::engine::Settings;
use crate::engine::cache::{Cache, Horizon};
use crate::engine::queue::{Position, Quota, Rank, Ranking, Round, Span, Standings, Tree, Units};

/// A unit that the claimant may take.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub rank: Rank,
    pub rule: Rule,
    pub pods: Vec<Uid>,
    /// Those of them that only claim room, and would lose that.
    pub displaced: Vec<Uid>,
    /// Which run of one [`Tier`] in the list it is in. Those that cost no work are in run zero.
    pub tier: usize,
    /// What its pods take.
    pub size: Resources,
    /// Where its list has it, and whether that has other units of its gang before it.
    pub(super) listed_at: usize,
    pub(super) has_surplus: bool,
    stake: OnceCell<(u128, Resources)>,
}

/// Units that differ in rank only by age and name. None of them may evict another, so taking an
/// older one sets off no further eviction. Across queues the older may reclaim, and age decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tier {
    round: Round,
    leaf: usize,
    priority: i32,
    /// The precedence and priority of surplus members within their gang.
    surplus: Option<(i32, i32)>,
}

impl Tier {
    pub fn of(cache: &Cache, span: &Span) -> Self {
        let rank = &span.units.rank;
        let class =
            rank.class.filter(|_| rank.surplus).map(|at| &cache.gang(&rank.gang).classes[at]);
        let surplus = class.map(|class| (class.precedence.0, class.priority.0));
        Self { round: span.round, leaf: span.units.leaf, priority: rank.priority.0, surplus }
    }
}

impl Candidate {
    fn new(cache: &Cache, rank: &Rank, rule: Rule, pods: Vec<Uid>) -> Self {
        let displaced =
            pods.iter().filter(|uid| cache.pod(uid).claim().is_some()).cloned().collect();
        let size = pods.iter().map(|uid| &cache.pod(uid).pod.requests).sum();
        let (tier, listed_at, has_surplus, stake) = Default::default();
        Self {
            rank: rank.clone(),
            rule,
            pods,
            displaced,
            tier,
            size,
            listed_at,
            has_surplus,
            stake,
        }
    }

    /// The work that is lost with it and the room that is freed. A minimum takes its gang with it.
    pub fn stake(&self, cache: &Cache) -> &(u128, Resources) {
        self.stake.get_or_init(|| {
            let pods: Vec<&Uid> = match self.rank.is_whole_minimum() {
                true => cache.gang(&self.rank.gang).bound_members().collect(),
                false => self.evicted().collect(),
            };
            let freed = pods.iter().map(|uid| &cache.pod(uid).pod.requests).sum();
            (pods.iter().map(|uid| cache.work(uid)).sum(), freed)
        })
    }

    /// Its bound pods, which would be evicted.
    pub fn evicted(&self) -> impl Iterator<Item = &Uid> {
        // Both lists are in the same order.
        let mut displaced = self.displaced.iter().peekable();
        self.pods.iter().filter(move |uid| displaced.next_if_eq(uid).is_none())
    }

    fn evicts_nobody(&self) -> bool {
        self.displaced.len() == self.pods.len()
    }

    /// Whether nothing about its pods forbids evicting it.
    fn is_evictable(&self, cache: &Cache) -> bool {
        self.pods.iter().all(|uid| !cache.pod(uid).pod.protected)
            && self.evicted().all(|uid| cache.could_evict(uid))
    }

    /// A minimum goes with the members that run beside it.
    fn cost(&self, cache: &Cache) -> Cost {
        let ends_gang = self.rank.is_whole_minimum() && cache.gang(&self.rank.gang).bound() > 0;
        if self.evicts_nobody() && !ends_gang { Cost::Claim } else { Cost::Work }
    }
}

/// What is lost with a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cost {
    Claim,
    Work,
}

/// A starving unit, counted as placed.
pub struct Claimant<'a> {
    settings: &'a Settings,
    unit: Units,
    position: Position,
    /// It would take its queue past both its guarantee and its fair share.
    exceeds_share: bool,
    /// The stranded gangs that it may take, whatever their standing.
    stranded: Vec<Candidate>,
    /// The members that it may evict, of the ranks for which its own start changes that.
    exceptions: BTreeMap<Rank, Vec<Range<usize>>>,
}

/// All that the rule asks about a claimant, beside its position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entitlement {
    pub leaf: usize,
    priority: i32,
    exceeds_share: bool,
}

/// What keeps a contender from starting once the leaving pods are gone.
pub(super) struct Shortfall {
    /// What all nodes together lack.
    pub deficit: Resources,
    /// The branch whose limit it would exceed.
    pub limited: Option<usize>,
}

impl Shortfall {
    pub fn is_none(&self) -> bool {
        self.deficit.is_empty() && self.limited.is_none()
    }
}

impl Entitlement {
    pub fn of(unit: &Units, exceeds_share: bool) -> Self {
        Self { leaf: unit.leaf, priority: unit.rank.priority.0, exceeds_share }
    }

    /// Whether it may evict units that it outranks.
    pub fn may_evict(self, settings: &Settings, tree: &Tree, victim: &Span) -> bool {
        let theirs = &victim.units;
        let yields = match victim.round {
            _ if theirs.leaf == self.leaf => {
                let order = self.priority.cmp(&theirs.rank.priority.0);
                order.is_gt() || order.is_eq() && theirs.rank.surplus
            }
            Round::Guarantee => false,
            Round::Ancestor { depth, .. } => depth.0 < tree.shared_depth(self.leaf, theirs.leaf),
            Round::FairShare => !self.exceeds_share,
            Round::Spare => true,
        };
        yields && rule(settings, tree, self.leaf, theirs.leaf).is_some()
    }
}

/// The rule.
impl Claimant<'_> {
    fn may_evict(&self, tree: &Tree, victim: &Span) -> bool {
        self.entitlement().may_evict(self.settings, tree, victim)
    }

    /// Whether it may take the room that units which it outranks have claimed. Within a queue a
    /// better standing is not enough, or small gangs would starve a large one.
    fn may_displace(&self, other: &Units) -> bool {
        other.leaf != self.unit.leaf || self.unit.rank < other.rank
    }

    /// The members of a span that it may evict.
    fn evictable(&self, tree: &Tree, standings: &Standings, span: &Span) -> Range<usize> {
        self.evictable_beyond(tree, span, || standings.protected(span, self.unit.leaf))
    }

    /// The same, given how many a guarantee protects from other queues.
    fn evictable_beyond(
        &self,
        tree: &Tree,
        span: &Span,
        protected: impl FnOnce() -> usize,
    ) -> Range<usize> {
        let Range { start, end } = span.members;
        if !self.may_evict(tree, span) {
            end..end
        } else if span.units.leaf == self.unit.leaf {
            start..end
        } else {
            start + protected()..end
        }
    }
}

/// Ranges that are in order, with those that touch made one.
fn joined(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    joined.dedup_by(|next, last| {
        let touches = last.end == next.start;
        if touches {
            last.end = next.end;
        }
        touches
    });
    joined
}

/// The rule by which a gang of one leaf evicts in another, if queues and settings let it.
fn rule(settings: &Settings, tree: &Tree, own: usize, theirs: usize) -> Option<Rule> {
    if own == theirs {
        settings.preemption.then_some(Rule::Preemption)
    } else {
        (settings.reclaim && tree.is_reclaimable(theirs, own)).then_some(Rule::Reclaim)
    }
}

/// The rule, applied to what is placed.
impl<'a> Claimant<'a> {
    /// Nothing, if it is plain without any standing that there is no candidate. `lacks_only_hold`
    /// says that it would have room, but for a hold of its own queue.
    pub fn new(
        settings: &'a Settings,
        mut ranking: Ranking,
        unit: Units,
        stranded: &[GangId],
        lacks_only_hold: bool,
    ) -> Option<Self> {
        let (quota, last) = (ranking.quota(), ranking.last_placed()?);
        let nobody_yields =
            ranking.stands_alone(unit.leaf) && !last.surplus && last.priority <= unit.rank.priority;
        let others = stranded.iter().filter(|id| **id != unit.rank.gang);
        let stranded: Vec<_> =
            others.filter_map(|id| whole_gang(settings, quota, id, unit.leaf)).collect();
        if nobody_yields && quota.cache().claimants().is_empty() && stranded.is_empty() {
            return None;
        }
        let standings = ranking.standings();
        let position = (standings.standing(&unit), unit.rank.clone());
        let exceeds_share = lacks_only_hold || standings.exceeds_share(&unit);
        Some(Self {
            settings,
            unit,
            position,
            exceeds_share,
            stranded,
            exceptions: BTreeMap::new(),
        })
    }

    /// The rule is about where victims stand once the claimant is placed. Under a guarantee that
    /// their queues share, that may be elsewhere than now.
    pub fn count_itself(&mut self, mut ranking: Ranking) {
        let (tree, moved) = (ranking.quota().tree(), ranking.moved_by(&self.unit));
        let standings = ranking.into_standings();
        for spans in moved {
            let units = &spans[0].0.units;
            let now = standings.spans_of_units(units);
            let now = joined(now.iter().map(|span| self.evictable(tree, standings, span)));
            let then = joined(
                spans.iter().map(|(span, kept)| self.evictable_beyond(tree, span, || *kept)),
            );
            if now != then {
                self.exceptions.insert(units.rank.clone(), then);
            }
        }
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    pub fn stranded(&self) -> &[Candidate] {
        &self.stranded
    }

    pub(super) fn entitlement(&self) -> Entitlement {
        Entitlement::of(&self.unit, self.exceeds_share)
    }

    /// Whether its entitlement alone says which of the units after it are candidates.
    pub fn can_share_list(&self, standings: &Standings) -> bool {
        self.stranded.is_empty()
            && self.exceptions.is_empty()
            && standings.claimed_after(&self.position).next().is_none()
            && standings.worst_of(&self.unit.rank.gang).is_none_or(|own| own <= self.position)
    }

    /// Whether it has candidates, and they might make up a shortfall. If not, that is left at what
    /// they cannot. This looks at no pod, and errs only towards yes.
    pub(super) fn could_make_up(
        &self,
        quota: Quota,
        standings: &Standings,
        left: &mut Shortfall,
    ) -> bool {
        if !self.stranded.is_empty() {
            return true;
        }
        let (cache, tree) = (quota.cache(), quota.tree());
        for span in standings.worst_first(&self.position, Bound::Unbounded) {
            let id = &span.units.rank.gang;
            let (own, theirs) = (self.unit.leaf, span.units.leaf);
            let could_move = || {
                own != theirs
                    && span.round == Round::FairShare
                    && tree.guarantee_root(own) == tree.guarantee_root(theirs)
            };
            let could_go =
                self.may_evict(tree, span) || could_move() || cache.claimants().contains(id);
            if *id == self.unit.rank.gang || !could_go {
                continue;
            }
            if span.units.rank.is_whole_minimum() {
                left.deficit -= &cache.gang(id).taken[Horizon::Later];
            } else {
                let mut freed = Resources::NONE;
                freed.add_times(&span.units.size, span.members.len());
                left.deficit -= &freed;
            }
            left.limited.take_if(|limited| tree.branches[span.units.leaf].path.contains(limited));
            if left.is_none() {
                return true;
            }
        }
        false
    }

    /// The spans in which it may find candidates, from the worst up. This errs only towards yes.
    pub(super) fn spans_within_reach<'s>(
        &'s self,
        quota: Quota<'s>,
        standings: &'s Standings,
    ) -> impl Iterator<Item = &'s Span> {
        standings.worst_first(&self.position, Bound::Unbounded).filter(move |span| {
            self.may_evict(quota.tree(), span)
                || self.exceptions.contains_key(&span.units.rank)
                || quota.cache().claimants().contains(&span.units.rank.gang)
        })
    }

    /// Of so many units of a span, from the worst up, those that have this cost. Nothing stands for
    /// those that it may not take.
    pub(super) fn units(
        &self,
        quota: Quota,
        standings: &Standings,
        span: &Span,
        cost: Cost,
        skipped: usize,
        most: usize,
    ) -> Vec<Option<Candidate>> {
        let (cache, rank) = (quota.cache(), &span.units.rank);
        let is_stranded = self.stranded.iter().any(|listed| listed.rank.gang == rank.gang);
        if is_stranded || rank.gang == self.unit.rank.gang {
            return Vec::new();
        }
        let gang = cache.gang(&rank.gang);
        let own = [self.evictable(quota.tree(), standings, span)];
        let evictable = self.exceptions.get(rank).map_or(&own[..], Vec::as_slice);
        let evictable = if cache.is_young(gang) { &[] } else { evictable };
        let is_permitted = |member| evictable.iter().any(|range| range.contains(&member));
        if evictable.iter().all(Range::is_empty) && gang.claimed() == 0 {
            return vec![None];
        }
        let rule = if span.units.leaf == self.unit.leaf { Rule::Preemption } else { Rule::Reclaim };
        let units =
            span.pods(cache, skipped).take(most).map(|it| Candidate::new(cache, rank, rule, it));
        let permitted = |(unit, at): (Candidate, usize)| {
            let displaces = unit.evicts_nobody() && self.may_displace(&span.units);
            let has_run = || !unit.evicted().any(|uid| cache.is_young_alone(gang, uid));
            (displaces
                || is_permitted(span.members.end - 1 - at) && unit.is_evictable(cache) && has_run())
            .then_some(unit)
        };
        units.zip(skipped..).filter(|(unit, _)| unit.cost(cache) == cost).map(permitted).collect()
    }
}

/// All that runs of a stranded gang, if a claimant in this leaf may take it.
fn whole_gang(settings: &Settings, quota: Quota, id: &GangId, leaf: usize) -> Option<Candidate> {
    let (cache, tree) = (quota.cache(), quota.tree());
    let gang = cache.gang(id);
    let rule = rule(settings, tree, leaf, tree.charged_leaf(gang.queue()?))?;
    let pods = gang.bound_members().cloned().collect();
    Some(Candidate::new(cache, &Rank::of(id, gang, None), rule, pods))
        .filter(|it| it.is_evictable(cache))
}
