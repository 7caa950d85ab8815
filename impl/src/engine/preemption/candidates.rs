//! The eviction rule: which units a starving gang may take, cheapest first.
//!
//! `model/src/spec/reclaim.rs` and `preemption.rs` state the same rule, and the checker holds this
//! file to them.

use std::collections::BTreeSet;

use quiesce_api::{GangId, Resources, Rule, Uid};

use crate::engine::Settings;
use crate::engine::cache::{Cache, Horizon};
use crate::engine::queue::{Quota, Rank, Ranking, Round, Span, Tree, Units};

/// How many more spans and units of the same tier are looked at once there are enough, for a choice.
const LOOKAHEAD: usize = 256;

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
}

/// Units that differ in rank only by age and name. None of them may evict another, so taking an
/// older one sets off no further eviction. Across queues the older may reclaim, and age decides.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Tier {
    round: Round,
    leaf: usize,
    priority: i32,
    /// The precedence and priority of surplus members within their gang.
    surplus: Option<(i32, i32)>,
}

impl Tier {
    fn of(cache: &Cache, span: &Span) -> Self {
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
        Self { rank: rank.clone(), rule, pods, displaced, tier: 0 }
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
enum Cost {
    Claim,
    Work,
}

/// A starving unit, counted as placed.
pub struct Claimant<'a> {
    settings: &'a Settings,
    unit: Units,
    standing: Round,
    /// It would take its queue past both its guarantee and its fair share.
    exceeds_share: bool,
    /// The stranded gangs that it may take, whatever their standing.
    stranded: Vec<Candidate>,
}

/// The rule.
impl Claimant<'_> {
    /// Whether it may evict units that it outranks.
    fn may_evict(&self, tree: &Tree, victim: &Span) -> bool {
        let (own, theirs) = (&self.unit, &victim.units);
        let yields = match victim.round {
            _ if theirs.leaf == own.leaf => {
                let order = own.rank.priority.0.cmp(&theirs.rank.priority.0);
                order.is_gt() || order.is_eq() && theirs.rank.surplus
            }
            Round::Guarantee => false,
            Round::Ancestor { depth, .. } => depth.0 < tree.shared_depth(own.leaf, theirs.leaf),
            Round::FairShare => !self.exceeds_share,
            Round::Spare => true,
        };
        yields && rule(self.settings, tree, own.leaf, theirs.leaf).is_some()
    }

    /// Whether it may take the room that units which it outranks have claimed. Within a queue a
    /// better standing is not enough, or small gangs would starve a large one.
    fn may_displace(&self, other: &Units) -> bool {
        other.leaf != self.unit.leaf || self.unit.rank < other.rank
    }

    /// How many of a span's units, from the worst up, it may evict.
    fn evictable(&self, ranking: &mut Ranking, span: &Span) -> usize {
        if !self.may_evict(ranking.quota().tree(), span) {
            0
        } else if span.units.leaf == self.unit.leaf {
            span.members.len()
        } else {
            span.members.len() - ranking.protected(span, self.unit.leaf)
        }
    }
}

/// The rule by which a gang of one leaf evicts in another, if queues and settings let it.
fn rule(settings: &Settings, tree: &Tree, own: usize, theirs: usize) -> Option<Rule> {
    if own == theirs {
        settings.preemption.then_some(Rule::Preemption)
    } else {
        (settings.reclaim && tree.is_reclaimable(theirs, own)).then_some(Rule::Reclaim)
    }
}

/// The list.
impl<'a> Claimant<'a> {
    /// Nothing, if it is plain without any standing that there is no candidate. `lacks_only_hold`
    /// says that it would have room, but for a hold of its own queue.
    pub fn new(
        settings: &'a Settings,
        ranking: &mut Ranking,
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
        let standing = ranking.standing(&unit);
        let exceeds_share = lacks_only_hold || ranking.exceeds_share(&unit);
        Some(Self { settings, unit, standing, exceeds_share, stranded })
    }

    /// Whether its candidates might free `deficit`, and something under the branch `limited`. This
    /// looks at no pod, and errs only towards yes.
    pub fn could_make_room(
        &self,
        ranking: &mut Ranking,
        mut deficit: Resources,
        mut limited: Option<usize>,
    ) -> bool {
        if !self.stranded.is_empty() {
            return true;
        }
        let (cache, tree) = (ranking.quota().cache(), ranking.quota().tree());
        for span in (0..).map_while(|at| ranking.worst(at, self.position())) {
            let id = &span.units.rank.gang;
            let could_go = self.may_evict(tree, &span) || cache.claimants().contains(id);
            if *id == self.unit.rank.gang || !could_go {
                continue;
            }
            if span.units.rank.is_whole_minimum() {
                deficit -= &cache.gang(id).taken[Horizon::Later];
            } else {
                let mut freed = Resources::NONE;
                freed.add_times(&span.units.size, span.members.len());
                deficit -= &freed;
            }
            limited.take_if(|limited| tree.branches[span.units.leaf].path.contains(limited));
            if deficit.is_empty() && limited.is_none() {
                return true;
            }
        }
        false
    }

    /// The units that it may take, cheapest first: stranded gangs and claimed room, which cost no
    /// work, and then from the worst standing up. A gang's surplus always comes before its minimum.
    ///
    /// The list ends once it has `least` units and they take `deficit`. It includes the units that
    /// earlier claims of the same poll passed over, so n claims can cost n². If the claimant
    /// `compares` units of one tier, some more of the last tier follow.
    pub fn candidates(
        &self,
        ranking: &mut Ranking,
        deficit: Resources,
        least: usize,
        compares: bool,
    ) -> Vec<Candidate> {
        let lookahead = if compares { LOOKAHEAD } else { 0 };
        let mut list = List { deficit, least, lookahead, ..List::default() };
        for gang in &self.stranded {
            list.push(ranking.quota().cache(), gang.clone(), None);
        }
        for span in self.outranked_claimants(ranking) {
            if self.add_span(ranking, &span, Cost::Claim, &mut list) == Progress::Enough {
                return list.candidates;
            }
        }
        for at in 0.. {
            let Some(span) = ranking.worst(at, self.position()) else { break };
            if !list.looks_at(ranking.quota().cache(), &span)
                || self.add_span(ranking, &span, Cost::Work, &mut list) == Progress::Enough
            {
                break;
            }
        }
        list.candidates
    }

    fn position(&self) -> (Round, &Rank) {
        (self.standing, &self.unit.rank)
    }

    /// The units of other claimants that it outranks, from the worst up.
    fn outranked_claimants(&self, ranking: &mut Ranking) -> Vec<Span> {
        let claimants = ranking.quota().cache().claimants().iter();
        let others = claimants.filter(|id| **id != self.unit.rank.gang);
        let mut spans: Vec<Span> = others.flat_map(|id| ranking.spans_of(id)).collect();
        spans.retain(|span| span.position() > self.position());
        spans.sort_by(|a, b| b.position().cmp(&a.position()));
        spans
    }

    /// Lists those of a span's units that have this cost, and that it may take.
    fn add_span(
        &self,
        ranking: &mut Ranking,
        span: &Span,
        cost: Cost,
        list: &mut List,
    ) -> Progress {
        let (cache, rank) = (ranking.quota().cache(), &span.units.rank);
        let is_stranded = self.stranded.iter().any(|listed| listed.rank.gang == rank.gang);
        if is_stranded || rank.gang == self.unit.rank.gang {
            return Progress::NeedsMore;
        }
        let gang = cache.gang(&rank.gang);
        let evictable = if cache.is_young(gang) { 0 } else { self.evictable(ranking, span) };
        if evictable == 0 && !cache.claimants().contains(&rank.gang) {
            list.spare(rank);
            return Progress::NeedsMore;
        }
        let rule = if span.units.leaf == self.unit.leaf { Rule::Preemption } else { Rule::Reclaim };
        let tier = (cost == Cost::Work).then(|| Tier::of(cache, span));
        for (at, pods) in span.pods(cache).enumerate() {
            let unit = Candidate::new(cache, rank, rule, pods);
            if unit.cost(cache) != cost {
                continue;
            }
            let displaces = unit.evicts_nobody() && self.may_displace(&span.units);
            let has_run = || !unit.evicted().any(|uid| cache.is_young_alone(gang, uid));
            let may_take = displaces || at < evictable && unit.is_evictable(cache) && has_run();
            if !may_take || rank.is_whole_minimum() && list.keep_surplus.contains(&rank.gang) {
                list.spare(rank);
            } else if list.push(cache, unit, tier) == Progress::Enough {
                return Progress::Enough;
            }
        }
        Progress::NeedsMore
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

#[derive(Default)]
struct List {
    candidates: Vec<Candidate>,
    /// The gangs with a surplus member that may not be taken. Their minimums stay too.
    keep_surplus: BTreeSet<GangId>,
    deficit: Resources,
    least: usize,
    /// The tier of the last candidate, if that costs work.
    tier: Option<Tier>,
    /// How many more spans and units may be looked at once there are enough.
    lookahead: usize,
}

#[derive(PartialEq, Eq)]
enum Progress {
    NeedsMore,
    Enough,
}

impl List {
    fn is_enough(&self) -> bool {
        self.candidates.len() >= self.least && self.deficit.is_empty()
    }

    /// Whether the next span is of use: for room, or for a choice within the last tier.
    fn looks_at(&mut self, cache: &Cache, span: &Span) -> bool {
        if self.tier.is_none() || !self.is_enough() {
            return true;
        }
        self.lookahead = self.lookahead.saturating_sub(1);
        self.lookahead > 0 && self.tier == Some(Tier::of(cache, span))
    }

    fn push(&mut self, cache: &Cache, mut candidate: Candidate, tier: Option<Tier>) -> Progress {
        let is_new = std::mem::replace(&mut self.tier, tier) != tier;
        candidate.tier = self.candidates.last().map_or(0, |last| last.tier) + usize::from(is_new);
        for uid in &candidate.pods {
            self.deficit -= &cache.pod(uid).pod.requests;
        }
        self.candidates.push(candidate);
        if !self.is_enough() {
            return Progress::NeedsMore;
        }
        self.lookahead = self.lookahead.saturating_sub(1);
        if tier.is_some() && self.lookahead > 0 { Progress::NeedsMore } else { Progress::Enough }
    }

    fn spare(&mut self, rank: &Rank) {
        if rank.surplus {
            self.keep_surplus.insert(rank.gang.clone());
        }
    }
}
