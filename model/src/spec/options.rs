//! Where members could go, and whose room a claimant could take: plain enumeration.

use quiesce_api::{Action, Node, Place, Pod, PodRef};

use super::cache::{Cache, When};
use super::capacity::{Load, suits};
use super::clause::Clause;
use super::eviction::{claim, objections, takes_gangs_whole, victim_pods};
use super::held::Terms;
use super::quota::Promises;
use super::standing::{Unit, unit_gained};

/// Members that differ are searched exactly if there are at most this many ways to seat them.
/// Beyond that, packing is a heuristic's business and "could start" is not judged.
const MOST_SEATINGS: usize = 256;
/// Every set of victims is tried if there are at most this many candidates.
const MOST_CANDIDATES: usize = 10;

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
    fn seat(&mut self, places: &mut Vec<Place>, load: &mut Load, previous: usize) {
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
            self.seat(places, load, index);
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
    /// Up to `most` ways to seat these members on top of `load`.
    pub fn placements(&self, pods: &[PodRef], mut load: Load, most: usize) -> Vec<Vec<Place>> {
        let pods: Vec<&Pod> = pods.iter().map(|pod| &*self.pods[&pod.uid].pod).collect();
        let equal = pods.iter().all(|pod| alike(pod, pods[0]));
        if !equal && most == 1 && self.nodes.len().saturating_pow(pods.len() as u32) > MOST_SEATINGS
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
        search.seat(&mut Vec::new(), &mut load, 0);
        search.found
    }

    /// Whether the nodes will have room for these members, whoever else waits for it.
    pub fn has_room(&self, pods: &[PodRef]) -> bool {
        !self.placements(pods, self.later_load(pods, false), 1).is_empty()
    }

    /// Where these members could go once the leaving pods are gone.
    pub fn later_placements(&self, pods: &[PodRef], terms: &Terms, most: usize) -> Vec<Vec<Place>> {
        if self.breaks_quota(pods, Promises::Counted) || self.overtakes(pods, &terms.allowance) {
            return Vec::new();
        }
        self.placements(pods, self.later_load(pods, terms.yields), most)
    }

    /// Binds of these members for which the nodes have room, now and later.
    pub fn binds(&self, pods: &[PodRef], most: usize) -> Vec<Action> {
        let claimed = self.pods[&pods[0].uid].claimed.is_some();
        let cache = self.without_claims(pods);
        let mut load = cache.later_load(pods, cache.terms(pods).yields);
        load.raise_to(&cache.with_nominees(cache.load(When::Now), pods));
        let mut found = cache.placements(pods, load, most);
        if claimed {
            // Claimed room is the claimant's even where the head of the line waits for it too.
            let own = super::held::claimed_places(
                &pods.iter().map(|pod| &self.pods[&pod.uid]).collect::<Vec<_>>(),
            );
            found.retain(|places| *places != own);
            found.push(own);
        }
        found.into_iter().map(|places| Action::Bind { places }).collect()
    }

    /// Claims for these members whose victims are permitted and suffice, with at most `most`
    /// placements for each set of victims. An objection in `waived` does not count.
    pub fn claims(&self, pods: &[PodRef], waived: &[Clause], most: usize) -> Vec<Action> {
        let counted = self.counting(pods);
        let units = self.units_in(&counted, pods);
        let Some(claimant) = unit_gained(&units, pods) else { return Vec::new() };
        let permitted = |unit: &&Unit| {
            unit.rank.gang != claimant.rank.gang
                && objections(claimant, unit).iter().all(|c| waived.contains(c))
        };
        let mut candidates: Vec<&Unit> = units.iter().filter(permitted).collect();
        let reachable = candidates.clone();
        candidates.retain(|unit| {
            let gang: Vec<_> = reachable
                .iter()
                .copied()
                .filter(|other| other.rank.gang == unit.rank.gang)
                .collect();
            !unit.takes_the_gang || takes_gangs_whole(&units, &gang)
        });

        // More victims never hurt, unless they overdraw a budget.
        let sets: Vec<Vec<&Unit>> =
            if candidates.len() > MOST_CANDIDATES || most == 1 && self.budgets.is_empty() {
                vec![candidates]
            } else {
                let subset = |bits: usize| {
                    (0..candidates.len())
                        .filter(|at| bits >> at & 1 == 1)
                        .map(|at| candidates[at])
                        .collect()
                };
                (0..1 << candidates.len()).map(subset).collect()
            };
        let terms = self.terms(pods);
        let mut claims = Vec::new();
        for taken in sets
            .iter()
            .filter(|set| waived.contains(&Clause::WholeGang) || takes_gangs_whole(&units, set))
        {
            let eviction = claim(claimant, taken, Vec::new());
            if matches!(&eviction, Action::Claim { victims, .. } if self.overdrawn(&victim_pods(victims)).is_none())
            {
                let found = self.after(&eviction).later_placements(pods, &terms, most);
                claims.extend(found.into_iter().map(|places| claim(claimant, taken, places)));
            }
        }
        claims
    }
}
