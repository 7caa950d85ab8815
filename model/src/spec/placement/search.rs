//! Every way to place some members: plain enumeration.

use std::sync::Arc;

use quiesce_api::{Action, Node, Place, Pod, PodRef};

use super::capacity::{Load, suits};
use super::held_room::{LineRules, claimed_places};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::Horizon;
use crate::spec::queue::quota::MinResources;

/// Whether unequal members fit is as hard as bin packing. The search for one placement is cut short
/// after this many dead ends.
const MAX_DEAD_ENDS: usize = 10_000;

struct Search<'a> {
    cache: &'a Cache,
    pods: &'a [&'a Arc<Pod>],
    nodes: Vec<&'a Node>,
    /// Whether each pod could swap places with the one before it.
    is_like_previous: &'a [bool],
    /// For equal members one greedy fill from each first node decides whether they fit at all.
    greedy: bool,
    most: usize,
    dead_ends: usize,
    found: Vec<Vec<Place>>,
}

impl Search<'_> {
    fn is_cut_short(&self) -> bool {
        self.most == 1 && !self.greedy && self.dead_ends >= MAX_DEAD_ENDS
    }

    fn place_next(&mut self, places: &mut Vec<Place>, load: &mut Load, previous: usize) {
        let at = places.len();
        let Some(&pod) = self.pods.get(at) else { return self.found.push(places.clone()) };
        // Swapping equal members gives nothing new.
        let first = if self.is_like_previous[at] { previous } else { 0 };
        for index in first..self.nodes.len() {
            let node = self.nodes[index];
            if !suits(node, pod)
                || !self.cache.is_in_tried_pool(pod, node)
                || !self.cache.fits(load, node, pod)
            {
                continue;
            }
            let place = Place { pod: pod.reference(), node: node.name.clone() };
            if !self.cache.stays_in_domain(places, &place) {
                continue;
            }
            places.push(place);
            load.add(&node.name, pod);
            self.place_next(places, load, index);
            load.remove(&node.name, pod);
            places.pop();
            let domain_is_open = at == 0 && pod.topology.required_domains().next().is_some();
            if self.found.len() >= self.most
                || self.greedy && !domain_is_open
                || self.is_cut_short()
            {
                return;
            }
        }
        self.dead_ends += 1;
    }
}

impl Cache {
    /// Up to `most` ways to place these members on top of `load`.
    pub fn placements(&self, pods: &[PodRef], load: Load, most: usize) -> Vec<Vec<Place>> {
        let pods: Vec<_> = pods.iter().map(|pod| &self.pods[&pod.uid].pod).collect();
        let runs: Vec<_> = pods.chunk_by(|a, b| self.alike(a, b)).collect();
        let is_like_previous: Vec<bool> =
            runs.iter().flat_map(|run| (0..run.len()).map(|at| at > 0)).collect();
        // Most sets that do not fit have members that do not fit even by themselves.
        let fits_alone = |run: &&[&Arc<Pod>]| {
            let pods: Vec<_> = run.iter().map(|pod| pod.reference()).collect();
            !self.placements(&pods, load.clone(), 1).is_empty()
        };
        if runs.len() > 1 && !runs.iter().all(fits_alone) {
            return Vec::new();
        }
        // Members that avoid each other by two labels at once need a matching.
        let avoid_by_one_label = |pod: &&Arc<Pod>| pod.constraints.anti_affinity.len() <= 1;
        // The first member's node decides where the devices of a shared claim are.
        let shares =
            pods.iter().flat_map(|it| &it.constraints.devices).any(|it| it.shared.is_some());
        let mut search = Search {
            cache: self,
            pods: &pods,
            nodes: self.nodes.values().map(|node| &**node).collect(),
            is_like_previous: &is_like_previous,
            greedy: most == 1 && !shares && runs.len() == 1 && pods.iter().all(avoid_by_one_label),
            most,
            dead_ends: 0,
            found: Vec::new(),
        };
        search.place_next(&mut Vec::new(), &mut { load }, 0);
        if search.found.is_empty() && search.is_cut_short() {
            self.cut_short.set();
        }
        search.found
    }

    fn alike(&self, a: &Pod, b: &Pod) -> bool {
        let labels_matter =
            || self.pods.values().any(|cached| !cached.pod.constraints.anti_affinity.is_empty());
        (&a.requests, &a.constraints) == (&b.requests, &b.constraints)
            && a.topology.required_domains().eq(b.topology.required_domains())
            && (a.labels == b.labels || !labels_matter())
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
