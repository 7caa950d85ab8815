//! Every way to place some members: plain enumeration.

use quiesce_api::{Action, Node, Place, Pod, PodRef};

use super::capacity::{Load, suits};
use super::held_room::{LineRules, claimed_places};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::Horizon;
use crate::spec::queue::quota::MinResources;

/// Members that differ are searched exactly if there are at most this many ways to place them.
/// Beyond that, packing is a heuristic's business and "could start" is not judged.
const MAX_PLACEMENTS: usize = 256;

fn alike(a: &Pod, b: &Pod) -> bool {
    (&a.requests, &a.constraints, &a.topology.required, &a.topology.set)
        == (&b.requests, &b.constraints, &b.topology.required, &b.topology.set)
}

struct Search<'a> {
    cache: &'a Cache,
    pods: Vec<&'a Pod>,
    nodes: Vec<&'a Node>,
    /// For equal members one greedy fill from each first node decides whether they fit at all.
    greedy: bool,
    most: usize,
    found: Vec<Vec<Place>>,
}

impl Search<'_> {
    fn place_next(&mut self, places: &mut Vec<Place>, load: &mut Load, previous: usize) {
        let at = places.len();
        let Some(&pod) = self.pods.get(at) else { return self.found.push(places.clone()) };
        // Swapping equal members gives nothing new.
        let first = if at > 0 && alike(self.pods[at - 1], pod) { previous } else { 0 };
        for index in first..self.nodes.len() {
            let node = self.nodes[index];
            if !suits(node, pod) || !load.has_room(node, pod) {
                continue;
            }
            let place = Place { pod: pod.reference(), node: node.name.clone() };
            if !self.cache.stays_in_domain(places, &place) {
                continue;
            }
            places.push(place);
            load.add(&node.name, &pod.requests);
            self.place_next(places, load, index);
            *load.0.entry(node.name.clone()).or_default() -= &pod.requests;
            places.pop();
            let domain_is_open = at == 0 && pod.topology.required.is_some();
            if self.found.len() >= self.most || self.greedy && !domain_is_open {
                return;
            }
        }
    }
}

impl Cache {
    /// Up to `most` ways to place these members on top of `load`.
    pub fn placements(&self, pods: &[PodRef], mut load: Load, most: usize) -> Vec<Vec<Place>> {
        let pods: Vec<&Pod> = pods.iter().map(|pod| &*self.pods[&pod.uid].pod).collect();
        let equal = pods.iter().all(|pod| alike(pod, pods[0]));
        if !equal
            && most == 1
            && self.nodes.len().saturating_pow(pods.len() as u32) > MAX_PLACEMENTS
        {
            return Vec::new();
        }
        let nodes = self.nodes.values().map(|node| &**node).collect();
        let mut search = Search {
            cache: self,
            pods,
            nodes,
            greedy: equal && most == 1,
            most,
            found: Vec::new(),
        };
        search.place_next(&mut Vec::new(), &mut load, 0);
        search.found
    }

    /// Whether the nodes will have room for these members, whoever else waits for it.
    pub fn has_room(&self, pods: &[PodRef]) -> bool {
        !self.placements(pods, self.later_load(pods, false), 1).is_empty()
    }

    /// Where these members could go once the leaving pods are gone.
    pub fn later_placements(
        &self,
        pods: &[PodRef],
        line_rules: &LineRules,
        most: usize,
    ) -> Vec<Vec<Place>> {
        if self.breaks_quota(pods, MinResources::Counted)
            || self.overtakes(pods, &line_rules.allowance)
        {
            return Vec::new();
        }
        self.placements(pods, self.later_load(pods, line_rules.yields_to_hold), most)
    }

    /// Binds of these members for which the nodes have room, now and later.
    pub fn binds(&self, pods: &[PodRef], most: usize) -> Vec<Action> {
        let claimed = self.pods[&pods[0].uid].claimed.is_some();
        let cache = self.without_claims(pods);
        let mut load = cache.later_load(pods, cache.line_rules(pods).yields_to_hold);
        load.raise_to(&cache.with_nominees(cache.load(Horizon::Now), pods));
        let mut found = cache.placements(pods, load, most);
        if claimed {
            // Claimed room is the claimant's even where the head of the line waits for it too.
            let members: Vec<_> = pods.iter().map(|pod| &self.pods[&pod.uid]).collect();
            let own = claimed_places(&members);
            found.retain(|places| *places != own);
            found.push(own);
        }
        found.into_iter().map(|places| Action::Bind { places }).collect()
    }
}
