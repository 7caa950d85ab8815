//! The candidates for a claim, cheapest first, and only on nodes where they could make room.
//!
//! Claims that follow each other in a pass mostly have the same candidates, less those that were
//! taken. So the list is kept, and each unit is looked at once however many claims pass it over.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use quiesce_api::{GangId, NodeName, Resources};

use super::candidates::{Candidate, Claimant, Cost, Tier};
use super::node_need::NodeNeed;
use crate::engine::cache::{Cache, Change, Horizon};
use crate::engine::queue::{Position, Quota, Span, Standings};
use crate::engine::table::Table;

/// How many more units of the same tier are looked at once there are enough, for a choice.
const LOOKAHEAD: usize = 128;

/// What a list is made from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub claimant: &'a Claimant<'a>,
    pub quota: Quota<'a>,
    pub standings: &'a Standings,
}

/// Stranded gangs and claimed room cost no work. A gang's surplus always comes before its minimum.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Stranded,
    Claim(Reverse<Position>),
    Work(Reverse<Position>),
}

/// An entry's order, and where it is in the list.
type Turn = (Order, usize);

struct Entry {
    candidate: Candidate,
    order: Order,
    tier: Option<Tier>,
    nodes: Vec<NodeName>,
    /// How many of those are of use.
    uses: usize,
    /// The first turn at which it is of use: its own, or that of the entry which its node needs too.
    turn: Option<Turn>,
}

#[derive(Default)]
struct NodeEntries {
    /// In their order, each with what it frees here.
    entries: Vec<(usize, u128)>,
    /// The turn of the entry with which enough is freed.
    useful_from: Option<Turn>,
}

#[derive(Default)]
struct GangEntries {
    entries: BTreeSet<usize>,
    /// Some surplus member may not be taken, so its minimum stays too.
    keeps_surplus: bool,
    /// For a gang with single members: whether it is young, and the lengths of its spans. While only
    /// this list's own victims change them, its entries hold.
    expected: Option<(bool, Vec<(Position, usize)>)>,
}

pub(super) struct Shortlist {
    /// Without it, any candidate is of use.
    need: Option<NodeNeed>,
    entries: Vec<Entry>,
    useful: BTreeSet<(Turn, usize)>,
    /// What the useful ones take.
    frees: Resources,
    nodes: Table<NodeName, NodeEntries>,
    gangs: Table<GangId, GangEntries>,
    /// The best span that was looked at, and how many of its units.
    reached: Option<(Position, usize)>,
    stale_gangs: BTreeSet<GangId>,
    stale_nodes: BTreeSet<NodeName>,
}

pub(super) struct Listing<'a> {
    pub candidates: Vec<&'a Candidate>,
    /// There are no others.
    pub is_all: bool,
    /// Some make room only together with others on their node.
    pub needs_several: bool,
}

/// Listing.
impl Shortlist {
    /// Nothing, if it would stay empty. Most claims fail, and that is much quicker to tell.
    pub fn new(source: Source, need: Option<NodeNeed>) -> Option<Self> {
        let Source { claimant, quota, standings } = source;
        if let Some(need) = need.as_ref().filter(|_| claimant.stranded().is_empty())
            && !need.could_be_met(quota.cache(), claimant.spans_within_reach(quota, standings))
        {
            return None;
        }
        let (entries, useful, frees, nodes, gangs) = Default::default();
        let (reached, stale_gangs, stale_nodes) = Default::default();
        let mut list =
            Self { need, entries, useful, frees, nodes, gangs, reached, stale_gangs, stale_nodes };
        for gang in claimant.stranded() {
            list.add(quota.cache(), gang.clone(), Order::Stranded, None);
        }
        for span in standings.claimed_after(claimant.position()) {
            list.add_span(source, span, Cost::Claim, 0, usize::MAX);
        }
        Some(list)
    }

    pub fn need(&self) -> Option<&NodeNeed> {
        self.need.as_ref()
    }

    /// Whether all that it has comes after a position.
    pub fn is_after(&self, position: &Position) -> bool {
        self.reached.as_ref().is_none_or(|(reached, _)| reached > position)
    }

    /// At least so many candidates, which take `deficit`. If the claimant `compares` units of one
    /// tier, some more of the last tier follow.
    pub fn candidates(
        &mut self,
        source: Source,
        (least, deficit): (usize, &Resources),
        compares: bool,
    ) -> Listing<'_> {
        self.catch_up(source);
        let is_enough = |list: &Self| {
            list.useful.len() >= least
                && deficit.iter().all(|(name, it)| it <= list.frees.get(name))
        };
        while !is_enough(self) && self.extend(source, None).is_some() {}

        let lookahead = if compares { LOOKAHEAD } else { 0 };
        let (mut chosen, open_tier) = self.first(least, deficit.clone(), lookahead);
        if open_tier.is_some() {
            let mut seen = 0;
            while seen < LOOKAHEAD
                && let Some(units) = self.extend(source, open_tier)
            {
                seen += units;
            }
            if seen > 0 {
                (chosen, _) = self.first(least, deficit.clone(), lookahead);
            }
        }
        let is_all = chosen.len() == self.useful.len() && self.next_span(source).is_none();
        let needs_others =
            |at: &usize| self.entries[*at].turn.as_ref().is_some_and(|it| it.1 != *at);
        let needs_several = chosen.iter().any(needs_others);
        self.add_surplus(&mut chosen);
        chosen.sort_by_key(|at| (&self.entries[*at].order, *at));
        let (mut run, mut last) = (0, None);
        for at in &chosen {
            let entry = &mut self.entries[*at];
            run += usize::from(std::mem::replace(&mut last, entry.tier) != entry.tier);
            entry.candidate.tier = run;
        }
        let candidates = chosen.iter().map(|at| &self.entries[*at].candidate).collect();
        Listing { candidates, is_all, needs_several }
    }

    /// The first useful entries that are enough, and the tier of which more would be welcome.
    fn first(
        &self,
        least: usize,
        mut deficit: Resources,
        mut lookahead: usize,
    ) -> (Vec<usize>, Option<Tier>) {
        let (mut chosen, mut last) = (Vec::new(), None::<&Turn>);
        let tier = |(_, at): &Turn| self.entries[*at].tier;
        for (turn, at) in &self.useful {
            if let Some(last) = last.filter(|_| chosen.len() >= least && deficit.is_empty()) {
                lookahead = lookahead.saturating_sub(1);
                let has_choice = lookahead > 0 && tier(last).is_some() && tier(last) == tier(turn);
                if last.1 != turn.1 && !has_choice {
                    return (chosen, None);
                }
            }
            deficit -= &self.entries[*at].candidate.size;
            chosen.push(*at);
            last = Some(turn);
        }
        (chosen, last.and_then(tier).filter(|_| lookahead > 0))
    }

    /// A minimum goes only with its surplus, wherever that is.
    fn add_surplus(&self, chosen: &mut Vec<usize>) {
        let minimums = chosen.iter().map(|at| &self.entries[*at].candidate);
        let with_surplus = minimums.filter(|it| it.rank.is_whole_minimum() && it.has_surplus);
        let all = with_surplus.flat_map(|it| &self.gangs[&it.rank.gang].entries).copied();
        let all: Vec<usize> = all.collect();
        if !all.is_empty() {
            chosen.extend(all);
            chosen.sort_unstable();
            chosen.dedup();
        }
    }

    /// The span that is to be looked at next, and how many of its units have been.
    fn next_span<'s>(&self, source: Source<'s>) -> Option<(&'s Span, usize)> {
        let end = self.reached.as_ref().map_or(Bound::Unbounded, |(at, _)| Bound::Included(at));
        source.standings.worst_first(source.claimant.position(), end).find_map(|span| {
            let reached = self.reached.as_ref();
            let reached = reached.filter(|(at, _)| (at.0, &at.1) == (span.round, &span.units.rank));
            let seen = reached.map_or(0, |(_, seen)| *seen);
            (seen < span.members.len()).then_some((span, seen))
        })
    }

    /// Looks at some more units, if any are left of the tier, and says at how many.
    fn extend(&mut self, source: Source, tier: Option<Tier>) -> Option<usize> {
        let is_of_tier = |span| tier.is_none_or(|it| it == Tier::of(source.quota.cache(), span));
        let (span, seen) = self.next_span(source).filter(|(span, _)| is_of_tier(span))?;
        let count = (1 + seen / 4).min(span.members.len() - seen);
        self.add_span(source, span, Cost::Work, seen, count);
        self.reached = Some((span.position(), seen + count));
        Some(count)
    }

    /// Lists those of so many units of a span that have this cost, and that the claimant may take.
    fn add_span(&mut self, source: Source, span: &Span, cost: Cost, skipped: usize, most: usize) {
        let (cache, rank) = (source.quota.cache(), &span.units.rank);
        let (order, tier) = match cost {
            Cost::Claim => (Order::Claim(Reverse(span.position())), None),
            Cost::Work => (Order::Work(Reverse(span.position())), Some(Tier::of(cache, span))),
        };
        if !rank.is_whole_minimum() {
            let gang = self.gangs.entry(rank.gang.clone()).or_default();
            gang.expected.get_or_insert_with(|| span_lengths(source, &rank.gang));
        }
        let units =
            source.claimant.units(source.quota, source.standings, span, cost, skipped, most);
        let keeps_surplus = self.gangs.get(&rank.gang).is_some_and(|gang| gang.keeps_surplus);
        for unit in units {
            match unit.filter(|_| !(rank.is_whole_minimum() && keeps_surplus)) {
                Some(unit) => self.add(cache, unit, order.clone(), tier),
                None if rank.surplus => {
                    self.gangs.entry(rank.gang.clone()).or_default().keeps_surplus = true;
                }
                None => {}
            }
        }
    }

    fn add(&mut self, cache: &Cache, mut candidate: Candidate, order: Order, tier: Option<Tier>) {
        let at = self.entries.len();
        let gang = self.gangs.entry(candidate.rank.gang.clone()).or_default();
        (candidate.listed_at, candidate.has_surplus) = (at, !gang.entries.is_empty());
        gang.entries.insert(at);
        let mut parts = BTreeMap::<&NodeName, u128>::new();
        for info in candidate.pods.iter().map(|uid| cache.pod(uid)) {
            if let Some((need, node)) = self.need.as_ref().zip(info.node(Horizon::Later)) {
                *parts.entry(node).or_default() += need.part_of(&info.pod);
            }
        }
        let nodes = parts.keys().copied().cloned().collect();
        self.entries.push(Entry { candidate, order, tier, nodes, uses: 0, turn: None });
        if self.need.is_none() {
            self.set_turn(at, Some(self.own_turn(at)));
        }
        for (name, part) in parts {
            let (node, order) =
                (self.nodes.entry(name.clone()).or_default(), &self.entries[at].order);
            let place =
                node.entries.partition_point(|(other, _)| self.entries[*other].order <= *order);
            node.entries.insert(place, (at, part));
            let (useful_from, is_last) =
                (node.useful_from.clone(), place + 1 == node.entries.len());
            if useful_from.is_some() {
                self.count_use(at, None, useful_from.as_ref());
            }
            if useful_from.is_none() || !is_last {
                self.review_node(cache, name);
            }
        }
    }

    fn own_turn(&self, at: usize) -> Turn {
        (self.entries[at].order.clone(), at)
    }

    /// One of an entry's nodes is of use from another turn. An entry on several keeps its first.
    fn count_use(&mut self, at: usize, old: Option<&Turn>, new: Option<&Turn>) {
        let entry = &mut self.entries[at];
        for (_, change) in Change::between(old, new) {
            change.number(&mut entry.uses, 1);
        }
        if entry.uses == usize::from(new.is_some()) {
            let own = self.own_turn(at);
            self.set_turn(at, new.map(|new| if *new > own { new.clone() } else { own }));
        }
    }

    fn set_turn(&mut self, at: usize, turn: Option<Turn>) {
        let entry = &mut self.entries[at];
        if entry.turn != turn {
            let old = std::mem::replace(&mut entry.turn, turn.clone());
            for (turn, change) in Change::between(old, turn) {
                change.set(&mut self.useful, (turn, at));
                change.resources(&mut self.frees, &entry.candidate.size);
            }
        }
    }

    fn review_node(&mut self, cache: &Cache, name: &NodeName) {
        let Some((need, node)) = self.need.as_ref().zip(self.nodes.get_mut(name)) else { return };
        let last = need.missing_on(cache, name).and_then(|mut missing| {
            node.entries.iter().find(|(_, part)| {
                missing = missing.saturating_sub(*part);
                missing == 0
            })
        });
        let new = last.map(|(at, _)| (self.entries[*at].order.clone(), *at));
        if node.useful_from != new {
            let old = std::mem::replace(&mut node.useful_from, new.clone());
            for (at, _) in node.entries.clone() {
                self.count_use(at, old.as_ref(), new.as_ref());
            }
        }
    }
}

/// Following decisions.
impl Shortlist {
    /// Takes out a victim.
    pub fn take(&mut self, victim: &Candidate) {
        let at = victim.listed_at;
        self.remove(at);
        let entry = &self.entries[at];
        let Order::Work(Reverse(position)) = &entry.order else { return };
        let gang = self.gangs.get_mut(&entry.candidate.rank.gang);
        let spans = gang.and_then(|it| it.expected.as_mut()).into_iter().flat_map(|it| &mut it.1);
        for (_, length) in spans.chain(&mut self.reached).filter(|(other, _)| other == position) {
            *length -= 1;
        }
    }

    /// A gang's spans have changed.
    pub fn outdate_spans(&mut self, id: &GangId) {
        self.stale_gangs.insert(id.clone());
    }

    /// A gang has gained members, or lost some that were not [taken](Self::take) from this list.
    pub fn outdate_members(&mut self, id: &GangId) {
        self.outdate_spans(id);
        if let Some(gang) = self.gangs.get_mut(id) {
            gang.expected = None;
        }
    }

    pub fn outdate_node(&mut self, name: &NodeName) {
        if self.nodes.contains_key(name) {
            self.stale_nodes.insert(name.clone());
        }
    }

    fn remove(&mut self, at: usize) {
        self.set_turn(at, None);
        let entry = &mut self.entries[at];
        self.gangs.entry(entry.candidate.rank.gang.clone()).or_default().entries.remove(&at);
        for name in std::mem::take(&mut entry.nodes) {
            self.nodes.entry(name.clone()).or_default().entries.retain(|(other, _)| *other != at);
            self.stale_nodes.insert(name);
        }
    }

    fn catch_up(&mut self, source: Source) {
        for id in std::mem::take(&mut self.stale_gangs) {
            let expected = self.gangs.get_mut(&id).and_then(|gang| gang.expected.as_mut());
            let holds = expected.is_some_and(|expected| {
                expected.1.retain(|(_, length)| *length > 0);
                *expected == span_lengths(source, &id)
            });
            if !holds {
                self.list_again(source, &id);
            }
        }
        for name in std::mem::take(&mut self.stale_nodes) {
            self.review_node(source.quota.cache(), &name);
        }
    }

    fn list_again(&mut self, source: Source, id: &GangId) {
        for at in self.gangs.get(id).map(|gang| gang.entries.clone()).unwrap_or_default() {
            self.remove(at);
        }
        self.gangs.remove(id);
        let Some((reached, seen)) = &mut self.reached else { return };
        if reached.1.gang == *id {
            *seen = 0;
        }
        let reached = reached.clone();
        for span in source.standings.spans_of(id).iter().filter(|it| it.position() > reached) {
            self.add_span(source, span, Cost::Work, 0, usize::MAX);
        }
    }
}

fn span_lengths(
    Source { quota, standings, .. }: Source,
    id: &GangId,
) -> (bool, Vec<(Position, usize)>) {
    let spans =
        standings.spans_of(id).into_iter().map(|span| (span.position(), span.members.len()));
    (quota.cache().is_young(quota.cache().gang(id)), spans.collect())
}
