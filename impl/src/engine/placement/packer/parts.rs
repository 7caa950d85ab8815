//! Choosing a domain for each set of members that shares one.
//!
//! The members that share the same domains are a part. Parts are placed one after another, each in
//! the tightest domains that take it. When a part finds no room, the domains that it is in are chosen
//! again, so a block is given up for the next when its racks do not hold all slices. That is exact
//! for equal slices. Other combinations are too many to try, and are bounded by [`MOST_VISITS`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Pod, Resources, SharedDomain, Text, Topology};

use super::Packer;
use super::domains::{Choices, Scope, Shared};

/// After it has looked at this many nodes, domains and pods, a search revises no more choices for
/// the sake of other members, and after [`MOST_NESTED_VISITS`] none for an earlier part.
const MOST_VISITS: usize = 1 << 16;
const MOST_NESTED_VISITS: usize = 1 << 21;

type Scopes = BTreeMap<SharedDomain, Shared>;

/// All that says which domains a pod shares.
type PartKey<'a> = (&'a Option<Text>, &'a Option<Text>, &'a Text, &'a [SharedDomain]);

fn part_key(pod: &Pod) -> PartKey<'_> {
    let Topology { required, preferred, set, domains, subgroup: _ } = &pod.topology;
    (required, preferred, set, domains)
}

pub fn share_domains_alike(a: &Pod, b: &Pod) -> bool {
    part_key(a) == part_key(b)
}

/// What is done for a part, of which this is the position.
#[derive(Clone, Copy)]
enum Step<'a> {
    /// It is the first to need this domain.
    Choose(usize, Scope<'a>),
    /// Its members end here.
    Place(usize, usize),
}

/// A step that has been taken, and how to take it back.
enum Taken<'a> {
    Chosen(usize, Scope<'a>, Choices<'a>),
    /// So many members had nodes before.
    Placed(usize),
}

/// How one pass over the parts is made, and how far it came.
struct Pass {
    prefers: bool,
    backtracks: bool,
    furthest: usize,
}

impl<'a> Packer<'a> {
    /// Places all members, who ask for `size`.
    pub(super) fn search(&mut self, scopes: &'a Scopes, size: &Resources) -> bool {
        let (resource, _) = self.nodes.scarcest(size);
        self.pods.sort_by_key(|pod| Reverse((pod.requests.get(&resource), &pod.requests)));
        if scopes.is_empty() {
            return self.place(self.pods.len());
        }
        // Each part is known by its largest member.
        let mut parts = BTreeMap::<PartKey, &'a Pod>::new();
        for pod in self.pods.iter().copied().filter(|pod| pod.topology.shared().next().is_some()) {
            parts.entry(part_key(pod)).or_insert(pod);
        }
        let mut parts: Vec<&Pod> = parts.into_values().collect();
        // The largest go first, and those that share a domain follow each other.
        parts.sort_by_cached_key(|pod| {
            let by_size = |it: SharedDomain| (Reverse(scopes[&it].size.get(&resource)), it);
            let domains: Vec<_> = pod.topology.shared().map(by_size).collect();
            (pod.topology.required_domains().next().is_none(), domains)
        });

        let found = self.place_parts(scopes, &mut parts, true);
        // A preference must not cost a start by using up the work that is allowed.
        if !found && parts.len() > 1 && self.is_spent() && scopes.keys().any(|it| it.preferred) {
            *self.work += self.visits;
            (self.visits, self.tries) = (0, 0);
            return self.place_parts(scopes, &mut parts, false);
        }
        found
    }

    fn is_spent(&self) -> bool {
        self.visits >= MOST_VISITS
    }

    /// A part that finds no domain goes first in the next pass: it is likely to have few to choose
    /// from, or none. Only then are combinations tried.
    fn place_parts(&mut self, scopes: &'a Scopes, parts: &mut [&'a Pod], prefers: bool) -> bool {
        let pods = self.pods.clone();
        for passes in 0.. {
            let backtracks = passes >= parts.len() || passes > 1 && self.visits >= MOST_VISITS / 2;
            let mut pass = Pass { prefers, backtracks, furthest: 0 };
            let steps = self.arrange(scopes, parts);
            if self.take_steps(&steps, parts, &mut pass) {
                return true;
            }
            self.pods.clone_from(&pods);
            self.visits += pods.len();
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
    fn arrange(&mut self, scopes: &'a Scopes, parts: &[&'a Pod]) -> Vec<Step<'a>> {
        let order: BTreeMap<_, _> = parts.iter().map(|pod| part_key(pod)).zip(0..).collect();
        let turn = |pod: &'a Pod| order.get(&part_key(pod)).copied().unwrap_or(parts.len() - 1);
        self.pods.sort_by_cached_key(|pod| turn(pod));
        let (mut steps, mut seen) = (Vec::new(), BTreeSet::new());
        for (at, &pod) in parts.iter().enumerate() {
            let own = pod.topology.shared().filter_map(|domain| scopes.get_key_value(&domain));
            for (depth, (domain, shared)) in own.enumerate() {
                if seen.insert(domain) {
                    steps.push(Step::Choose(at, Scope { domain, shared, pod, depth }));
                }
            }
            steps.push(Step::Place(at, self.pods.partition_point(|pod| turn(pod) <= at)));
        }
        steps
    }

    /// A depth-first search. It keeps its own stack, since a gang can have thousands of slices.
    fn take_steps(&mut self, steps: &[Step<'a>], parts: &[&Pod], pass: &mut Pass) -> bool {
        let mut trail = Vec::new();
        while let Some(&step) = steps.get(trail.len()) {
            let (Step::Choose(part, _) | Step::Place(part, _)) = step;
            pass.furthest = pass.furthest.max(part);
            let before = self.chosen.len();
            let taken = match step {
                Step::Choose(_, scope) => {
                    let mut choices = self.choices(scope, pass.prefers);
                    let has_chosen = self.choose_next(scope, &mut choices);
                    has_chosen.then_some(Taken::Chosen(part, scope, choices))
                }
                Step::Place(_, end) => self.place_or_move(end).then_some(Taken::Placed(before)),
            };
            match taken {
                Some(taken) => trail.push(taken),
                None if self.go_back(&mut trail, (part, parts[part]), pass) => {}
                None => return false,
            }
        }
        true
    }

    /// Takes steps back until a choice could help the part that is stuck, and makes that again.
    fn go_back(&mut self, trail: &mut Vec<Taken<'a>>, stuck: (usize, &Pod), pass: &Pass) -> bool {
        while let Some(taken) = trail.last_mut() {
            match taken {
                Taken::Placed(before) => self.truncate(*before),
                Taken::Chosen(part, scope, choices) => {
                    self.domains.undo(*scope);
                    let is_inside = || stuck.1.topology.shared().any(|it| it == *scope.domain);
                    let may_help = *part == stuck.0
                        || pass.backtracks && !self.is_spent()
                        || self.visits < MOST_NESTED_VISITS && is_inside();
                    if may_help && self.choose_next(*scope, choices) {
                        return true;
                    }
                }
            }
            trail.pop();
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
}
