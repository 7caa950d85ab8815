//! The two clauses of the eviction rule that surprise: a queue's share can protect a gang from a
//! claimant that has a guarantee, and from one of its own queue that has a higher priority.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use quiesce_api::{Constraints, GangId, NodeName, Pod, Resources};

use super::blocker::Blocker;
use super::view::{Scratch, View};
use crate::engine::cache::{Horizon, PodInfo};
use crate::engine::queue::{Rank, Round, Span};

/// Whom a clause is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Clause {
    /// Gangs of other queues than this leaf that no guarantee covers.
    Share(usize),
    /// Gangs of this leaf with less than this priority, for a claimant that stands in this round.
    Standing(usize, i32, Round),
}

/// What a claimant could take but for a clause, and one gang that the clause protects.
struct Protected<'a> {
    gang: GangId,
    nodes: BTreeMap<&'a NodeName, Resources>,
    /// What of it is in the claimant's own queue.
    quota: Resources,
    /// Whether pods that ask this of nodes would then fit.
    fits: HashMap<Vec<(Resources, Arc<Constraints>)>, bool>,
}

/// Remembers what is the same for the gangs of one queue and priority.
pub(super) struct Protection<'a> {
    view: View<'a>,
    scratch: Scratch,
    /// Each leaf's placed units, from the lowest priority up.
    spans: BTreeMap<usize, Vec<Span>>,
    known: HashMap<Clause, Option<Protected<'a>>>,
}

impl<'a> Protection<'a> {
    pub fn of(view: View<'a>) -> Self {
        let (mut scratch, mut spans) = (view.scratch(), BTreeMap::<_, Vec<_>>::new());
        let standings = scratch.queues.ranking(view.cache).into_standings();
        let gangs = view.cache.gangs_where(|_| true);
        for span in gangs.into_keys().flat_map(|id| standings.spans_of(id)) {
            spans.entry(span.units.leaf).or_default().push(span);
        }
        for of_leaf in spans.values_mut() {
            of_leaf.sort_by_key(|span| span.units.rank.priority.0);
        }
        Self { view, scratch, spans, known: HashMap::new() }
    }

    /// The clause without which the pods would have room, and the `quota` that they lack.
    pub fn blocker(
        &mut self,
        rank: &Rank,
        pods: &[Arc<Pod>],
        quota: &Resources,
    ) -> Option<Blocker> {
        let view = self.view;
        let evicts = !rank.surplus && !pods.iter().any(|pod| pod.never_evicts);
        let pool = view.pool_of_choice(&mut self.scratch, rank, pods);
        let unit = view.quota().next_unit(&rank.clone().in_pool(pool)).filter(|_| evicts)?;
        let standings = self.scratch.queues.ranking(view.cache).into_standings();
        let round = standings.standing(&unit);
        let exceeds_share = round < Round::FairShare && standings.exceeds_share(&unit);
        let clauses = [
            view.settings.preemption.then_some(Clause::Standing(unit.leaf, rank.priority.0, round)),
            (view.settings.reclaim && exceeds_share).then_some(Clause::Share(unit.leaf)),
        ];
        clauses.into_iter().flatten().find_map(|clause| {
            let known = self.known.entry(clause);
            let protected =
                known.or_insert_with(|| clause.protected(view, &self.spans)).as_mut()?;
            let frees = |(resource, amount)| amount <= protected.quota.get(resource);
            if !quota.iter().all(frees) {
                return None;
            }
            let shape = pods.iter().map(|pod| (pod.requests.clone(), pod.constraints.clone()));
            let fits = protected.fits.entry(shape.collect());
            fits.or_insert_with(|| view.would_fit(pods, &protected.nodes)).then(|| {
                let queue = view.tree().branches[unit.leaf].queue.name.clone();
                let gang = protected.gang.clone();
                match clause {
                    Clause::Share(_) => Blocker::Share { queue, gang },
                    Clause::Standing(..) => Blocker::Standing { queue, gang },
                }
            })
        })
    }
}

impl Clause {
    /// Nothing, if it protects nobody.
    fn protected<'a>(
        self,
        view: View<'a>,
        spans: &BTreeMap<usize, Vec<Span>>,
    ) -> Option<Protected<'a>> {
        let (Self::Share(own) | Self::Standing(own, ..)) = self;
        let reclaimable = |leaf: usize| leaf != own && view.tree().is_reclaimable(leaf, own);
        let (reach, protected_before): (Vec<&Span>, _) = match self {
            Self::Share(_) => {
                let others = spans.iter().filter(|(leaf, _)| reclaimable(**leaf));
                let others = others.flat_map(|(_, spans)| spans);
                (others.filter(|span| span.round >= Round::FairShare).collect(), Round::Spare)
            }
            Self::Standing(_, priority, round) => {
                let own = spans.get(&own)?.iter();
                (own.take_while(|span| span.units.rank.priority.0 < priority).collect(), round)
            }
        };
        reach.iter().find(|span| span.round < protected_before)?;

        let (mut gang, mut nodes, mut quota) =
            (None, BTreeMap::<_, Resources>::new(), Resources::NONE);
        for span in reach {
            let uids = span.pods(view.cache, 0).flatten();
            let members: Vec<&PodInfo> = uids.map(|uid| view.cache.pod(&uid)).collect();
            if members.iter().any(|info| info.pod.protected) {
                continue;
            }
            gang = gang
                .or_else(|| (span.round < protected_before).then(|| span.units.rank.gang.clone()));
            for info in members {
                let Some(node) = info.node(Horizon::Later) else { continue };
                *nodes.entry(node).or_default() += &info.pod.requests;
                quota.add_times(&info.pod.requests, usize::from(span.units.leaf == own));
            }
        }
        Some(Protected { gang: gang?, nodes, quota, fits: HashMap::new() })
    }
}

impl View<'_> {
    /// Whether the pods fit, each on the first node that takes it, once this much is freed.
    fn would_fit(self, pods: &[Arc<Pod>], freed: &BTreeMap<&NodeName, Resources>) -> bool {
        let filters = self.filters();
        let others = self.cache.nodes().all().filter(|(node, _)| !freed.contains_key(&node.name));
        let nodes = freed.keys().filter_map(|name| self.cache.nodes().get(name)).chain(others);
        let mut left: Vec<&[Arc<Pod>]> = pods.chunk_by(|a, b| a.requests == b.requests).collect();
        for (node, info) in nodes {
            let mut taken = Resources::NONE;
            for row in &mut left {
                while let Some((pod, rest)) = row.split_first() {
                    let fits = pod.requests.positive().all(|(name, amount)| {
                        let freed = freed.get(&node.name).map(|it| it.get(name));
                        taken.get(name) + amount <= info.free(name) + freed.unwrap_or_default()
                    });
                    if !fits || filters.admits_alone(pod, node).is_err() {
                        break;
                    }
                    taken += &pod.requests;
                    *row = rest;
                }
            }
            left.retain(|row| !row.is_empty());
            if left.is_empty() {
                return true;
            }
        }
        false
    }
}
