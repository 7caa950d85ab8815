//! Choosing a domain for each set of members that shares one.
//!
//! The members with one topology are a part. Parts are placed one after another, each in the
//! tightest domain that takes it, so members that are all one part try every domain. The combinations for
//! several parts are too many to try, and going back on a choice is bounded by [`MOST_VISITS`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Pod, Resources, Text, Topology};

use super::Packer;
use crate::engine::placement::Room;
use crate::engine::placement::free_room::emptiest_first;

/// After it has looked at this many nodes, domains and pods, a search revises no more choices.
const MOST_VISITS: usize = 1 << 16;

/// The members of a gang that share one domain of a label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub required: bool,
    pub label: Text,
    set: Text,
}

impl Scope {
    /// Those that a pod is in, the required one first.
    pub fn of(pod: &Pod) -> impl Iterator<Item = Self> {
        Self::named_by(&pod.topology)
    }

    fn named_by(topology: &Topology) -> impl Iterator<Item = Self> {
        let wishes = [(true, &topology.required), (false, &topology.preferred)];
        wishes.into_iter().filter_map(|(required, label)| {
            Some(Self { required, label: label.clone()?, set: topology.set.clone() })
        })
    }
}

/// What the members in one scope ask for, and the values that those already placed allow.
#[derive(Default)]
pub struct Shared {
    pub size: Resources,
    pub allowed: Option<BTreeSet<Text>>,
}

/// The choices made so far.
#[derive(Default)]
pub(super) struct Domains<'a> {
    /// A preference that is given up has no value.
    chosen: BTreeMap<&'a Scope, Option<&'a Text>>,
    /// What is to go into each domain. A pod can both require and prefer one, so these are apart.
    promised: BTreeMap<(bool, &'a Text, &'a Text), Resources>,
}

impl<'a> Domains<'a> {
    /// The labels and values that the pod's node must have, the required one first.
    pub fn of(&self, pod: &Pod) -> impl Iterator<Item = (Text, &'a Text)> {
        Scope::of(pod).filter_map(|scope| {
            let value = (*self.chosen.get(&scope)?)?;
            Some((scope.label, value))
        })
    }

    fn choose(&mut self, scope: &'a Scope, shared: &Shared, value: Option<&'a Text>) {
        self.chosen.insert(scope, value);
        if let Some(value) = value {
            *self.promised.entry((scope.required, &scope.label, value)).or_default() +=
                &shared.size;
        }
    }

    fn undo(&mut self, scope: &'a Scope, shared: &Shared) {
        if let Some(value) = self.chosen.remove(scope).flatten() {
            *self.promised.entry((scope.required, &scope.label, value)).or_default() -=
                &shared.size;
        }
    }
}

/// A part's turn: the scopes that it is the first to need, and where its members end.
struct Turn<'a> {
    scopes: Vec<(&'a Scope, &'a Shared)>,
    end: usize,
}

/// How one pass over the parts is made, and how far it came.
struct Pass {
    prefers: bool,
    backtracks: bool,
    furthest: usize,
}

impl<'a> Packer<'a> {
    /// Places all members, who ask for `size`.
    pub(super) fn search(&mut self, labels: &'a BTreeMap<Scope, Shared>, size: &Resources) -> bool {
        let (resource, _) = self.nodes.scarcest(size);
        self.pods.sort_by_key(|pod| Reverse(pod.requests.get(&resource)));
        if labels.is_empty() {
            return self.place(self.pods.len());
        }
        let mut sizes = BTreeMap::<&Topology, u128>::new();
        for pod in self.pods.iter().filter(|pod| Scope::of(pod).next().is_some()) {
            *sizes.entry(&pod.topology).or_default() += pod.requests.get(&resource).0;
        }
        let mut parts: Vec<_> = sizes.keys().copied().collect();
        parts.sort_by_key(|part| (part.required.is_none(), Reverse(sizes[part])));

        let found = self.place_parts(labels, &mut parts, true);
        // A preference must not cost a start by using up the work that is allowed.
        if !found && parts.len() > 1 && self.is_spent() && labels.keys().any(|it| !it.required) {
            (self.visits, self.tries) = (0, 0);
            return self.place_parts(labels, &mut parts, false);
        }
        found
    }

    fn is_spent(&self) -> bool {
        self.visits >= MOST_VISITS
    }

    /// A part that finds no domain goes first in the next pass: it is likely to have few to choose
    /// from, or none. Only then are combinations tried.
    fn place_parts(
        &mut self,
        labels: &'a BTreeMap<Scope, Shared>,
        parts: &mut [&Topology],
        prefers: bool,
    ) -> bool {
        let pods = self.pods.clone();
        for passes in 0.. {
            let backtracks = passes >= parts.len() || passes > 1 && self.visits >= MOST_VISITS / 2;
            let mut pass = Pass { prefers, backtracks, furthest: 0 };
            let turns = self.arrange(labels, parts);
            if self.take_turn(&turns, 0, 0, &mut pass) {
                return true;
            }
            self.pods.clone_from(&pods);
            // A part that fails by itself fails with others too, unless it has affinity to them.
            if backtracks || pass.furthest == 0 && (parts.len() == 1 || !self.is_inter_pod) {
                break;
            }
            match pass.furthest {
                0 => parts.rotate_left(1),
                stuck => parts[..=stuck].rotate_right(1),
            }
        }
        false
    }

    /// Puts the members in the order of their parts. Those of no part go with the last.
    fn arrange(
        &mut self,
        labels: &'a BTreeMap<Scope, Shared>,
        parts: &[&Topology],
    ) -> Vec<Turn<'a>> {
        let order: BTreeMap<_, _> = parts.iter().copied().zip(0..).collect();
        let turn = |pod: &Pod| order.get(&pod.topology).copied().unwrap_or(parts.len() - 1);
        self.pods.sort_by_cached_key(|pod| turn(pod));
        let mut seen = BTreeSet::new();
        let turn_of = |(at, part): (usize, &&Topology)| {
            let scopes = Scope::named_by(part).filter_map(|scope| labels.get_key_value(&scope));
            Turn {
                scopes: scopes.filter(|(scope, _)| seen.insert(*scope)).collect(),
                end: self.pods.partition_point(|pod| turn(pod) <= at),
            }
        };
        parts.iter().enumerate().map(turn_of).collect()
    }

    /// Places the parts from `at` on. The first `decided` scopes of that part have their domains.
    fn take_turn(
        &mut self,
        turns: &[Turn<'a>],
        at: usize,
        decided: usize,
        pass: &mut Pass,
    ) -> bool {
        let Some(turn) = turns.get(at) else { return true };
        pass.furthest = pass.furthest.max(at);
        let Some(&(scope, shared)) = turn.scopes.get(decided) else {
            let kept = self.chosen.len();
            let found = self.place_or_move(turn.end) && self.take_turn(turns, at + 1, 0, pass);
            if !found {
                self.truncate(kept);
            }
            return found;
        };
        let values = (scope.required || pass.prefers).then(|| self.values(scope, shared));
        let anywhere = (!scope.required).then_some(None);
        for value in values.into_iter().flatten().map(Some).chain(anywhere) {
            self.visits += 1;
            if value.is_some_and(|value| !self.could_hold(scope, shared, value)) {
                continue;
            }
            self.domains.choose(scope, shared, value);
            let found = self.take_turn(turns, at, decided + 1, pass);
            self.domains.undo(scope, shared);
            if found || pass.furthest > at && (!pass.backtracks || self.is_spent()) {
                return found;
            }
        }
        false
    }

    /// Places the members before `end`. Those placed already may move within their domains.
    fn place_or_move(&mut self, end: usize) -> bool {
        if self.place(end) {
            return true;
        }
        if self.chosen.is_empty() || self.is_spent() {
            return false;
        }
        let nodes = self.chosen.clone();
        self.truncate(0);
        let found = self.place(end);
        if !found {
            for node in nodes {
                self.push(node);
            }
        }
        found
    }

    /// The values to try for a scope, in the order of [`Packer::candidates`].
    fn values(&self, scope: &Scope, shared: &'a Shared) -> Box<dyn Iterator<Item = &'a Text> + 'a> {
        let (resource, needed) = self.nodes.scarcest(&shared.size);
        let order = self.free_room.order(Some(&scope.label), resource);
        let value = |(_, value): &'a (_, Text)| value;
        match (&shared.allowed, self.room) {
            (Some(allowed), _) => Box::new(allowed.iter()),
            (None, Room::Eventual) => Box::new(emptiest_first(&order.by_free).map(value)),
            (None, _) => Box::new(order.by_free.range((needed.0, Text::default())..).map(value)),
        }
    }

    /// Whether a domain's nodes together could take a scope, with those that have chosen it.
    fn could_hold(&self, scope: &Scope, shared: &Shared, value: &Text) -> bool {
        let (resource, needed) = self.nodes.scarcest(&shared.size);
        let promised = self.domains.promised.get(&(scope.required, &scope.label, value));
        let needed = needed + promised.map(|sum| sum.get(&resource)).unwrap_or_default();
        let order = self.free_room.order(Some(&scope.label), resource);
        order.domains.get(value).is_some_and(|domain| {
            needed.0 <= if self.room == Room::Eventual { domain.supply } else { domain.free }
        })
    }
}
