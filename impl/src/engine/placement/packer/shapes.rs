//! Turning members and nodes into the numbers that [`counts`] searches, and its answer into nodes.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Node, Pod, Quantity, ResourceName};

use super::counts::{self, Bin, Outcome, Shape};
use super::{Candidate, Packer, Room, share_domains_alike};
use crate::engine::cache::Horizon;

/// The search grows exponentially with the number of shapes.
const MOST_SHAPES: usize = 12;
/// The steps that one member set's searches share. Once they are used up, each further domain still
/// gets some for each of its nodes.
const MOST_STEPS: usize = 1 << 22;
const STEPS_PER_NODE: usize = 1 << 10;

/// The positions of the members of one shape.
type Members = Vec<usize>;

impl<'a> Packer<'a> {
    /// Places the members before `end` that best fit could not.
    ///
    /// Of constraints that look at other pods, the search knows only which shapes cannot share a
    /// node. So its plan is checked, and with such members its failure proves nothing.
    pub(super) fn place_by_shape(&mut self, end: usize) -> Outcome<()> {
        let from = self.chosen.len();
        let outcome = match self.shapes(end) {
            None => Outcome::Unknown,
            Some(shapes) if shapes.len() == 1 => Outcome::Impossible,
            Some(shapes) => self.plan(&shapes),
        };
        match outcome {
            Outcome::Found(nodes) => {
                for (at, candidate) in nodes {
                    if self.capacity(self.pods[at], candidate) == 0 {
                        self.truncate(from);
                        return Outcome::Unknown;
                    }
                    self.push(candidate.0);
                }
                Outcome::Found(())
            }
            Outcome::Impossible if !self.is_inter_pod || end - from == 1 => Outcome::Impossible,
            Outcome::Impossible | Outcome::Unknown => Outcome::Unknown,
        }
    }

    /// The unplaced members by shape, the most numerous last.
    fn shapes(&self, end: usize) -> Option<Vec<Members>> {
        let same = |a: &Pod, b: &Pod| {
            (&a.requests, &a.constraints) == (&b.requests, &b.constraints)
                && share_domains_alike(a, b)
                && self.filters.repel_alike(a, b)
        };
        let mut shapes: Vec<Members> = Vec::new();
        for at in self.chosen.len()..end {
            match shapes.iter().position(|shape| same(self.pods[shape[0]], self.pods[at])) {
                Some(shape) => shapes[shape].push(at),
                None if shapes.len() == MOST_SHAPES => return None,
                None => shapes.push(vec![at]),
            }
        }
        shapes.sort_by_key(Vec::len);
        Some(shapes)
    }

    /// A node for each member, by its position.
    fn plan(&mut self, members: &[Members]) -> Outcome<BTreeMap<usize, Candidate<'a>>> {
        let pods: Vec<&Pod> = members.iter().map(|shape| &**self.pods[shape[0]]).collect();
        let Some((nodes, most)) = self.usable(members) else { return Outcome::Impossible };
        let asked = pods.iter().flat_map(|pod| pod.requests.positive()).map(|(name, _)| name);
        let resources: BTreeSet<&ResourceName> = asked.collect();

        // What a node has free is how many pods it takes that ask for one unit.
        let unit = |pod: &Pod, name: &ResourceName| Pod {
            requests: [(name.clone(), Quantity(1))].into_iter().collect(),
            ..pod.clone()
        };
        let units = |pod: &&Pod| resources.iter().map(|name| unit(pod, name)).collect();
        let units: Vec<Vec<Pod>> = pods.iter().map(units).collect();
        let bin = |(candidate, most): (&Candidate<'a>, Vec<usize>)| {
            let units = &units[most.iter().position(|most| *most > 0).unwrap_or_default()];
            Bin {
                free: units
                    .iter()
                    .map(|it| self.capacity_without_devices(it, *candidate) as u128)
                    .collect(),
                most,
            }
        };
        let bins: Vec<Bin> = nodes.iter().zip(most).map(bin).collect();

        let mut shapes = Vec::new();
        for (at, pod) in pods.iter().enumerate() {
            let excludes = |other: usize| {
                let both = bins.iter().position(|bin| bin.most[at] > 0 && bin.most[other] > 0);
                both.is_some_and(|bin| self.exclude(&members[at], &members[other], nodes[bin].0))
            };
            shapes.push(Shape {
                count: members[at].len(),
                requests: resources.iter().map(|name| pod.requests.get(name).0).collect(),
                excludes: (0..pods.len()).map(excludes).collect(),
            });
        }

        let allowed = MOST_STEPS.saturating_sub(self.steps).max(STEPS_PER_NODE * bins.len());
        let mut left = allowed;
        let outcome = counts::search(&shapes, &bins, &mut left);
        self.steps += allowed - left;
        // A visit takes about as long as this many steps.
        self.visits += (allowed - left) / 64;
        outcome.map(|counts| {
            // Ranks follow the hosts' order.
            let mut hosts: Vec<_> = nodes.into_iter().zip(counts).collect();
            hosts.sort_by_key(|((node, _), _)| &node.name);
            let nodes_of = |shape: usize| {
                hosts
                    .iter()
                    .flat_map(move |(candidate, all)| std::iter::repeat_n(*candidate, all[shape]))
            };
            let shapes = members.iter().enumerate();
            shapes.flat_map(|(shape, all)| all.iter().copied().zip(nodes_of(shape))).collect()
        })
    }

    /// The nodes that take some member, as the last shape prefers them, and how many of each shape
    /// they take. Nothing if some shape does not fit even by itself.
    fn usable(&mut self, members: &[Members]) -> Option<(Vec<Candidate<'a>>, Vec<Vec<usize>>)> {
        let (mut nodes, mut most, mut known) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (shape, all) in members.iter().enumerate().rev() {
            let (pod, mut total) = (self.pods[all[0]], 0);
            for candidate in self.candidates(pod) {
                self.visits += 1;
                let count @ 1.. = self.capacity(pod, candidate).min(all.len()) else { continue };
                let at = *known.entry(&candidate.0.name).or_insert_with(|| {
                    nodes.push(candidate);
                    most.push(vec![0; members.len()]);
                    nodes.len() - 1
                });
                most[at][shape] = count;
                total += count;
            }
            if total < all.len() {
                return None;
            }
        }
        Some((nodes, most))
    }

    /// Whether members of two shapes exclude each other from a node that takes either.
    fn exclude(&mut self, ours: &Members, theirs: &Members, node: &Node) -> bool {
        let (first, second) = (self.pods[ours[0]], self.pods[theirs[theirs.len() - 1]]);
        if !self.is_inter_pod || first.uid == second.uid {
            return false;
        }
        let filters = match self.room {
            Room::Eventual => &mut self.filters.permanent,
            Room::Free | Room::Freeing => &mut self.filters.at[Horizon::Later],
        };
        let before = filters.clashes(second, node);
        filters.insert(first, &node.name);
        let after = filters.clashes(second, node);
        filters.remove(first, &node.name);
        after && !before
    }
}
