//! The two clauses of the eviction rule that surprise: a queue's share can shield a gang from a
//! claimant that has a guarantee, and from one of its own queue that has a higher priority.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use quiesce_api::{Constraints, GangId, NodeName, Pod, Resources};

use super::blocker::Blocker;
use crate::Engine;
use crate::engine::entry::{Entry, Horizon};
use crate::engine::rank::{Rank, Run};
use crate::engine::standing::Standings;
use crate::engine::walk::{Round, Span};

/// Whom a clause is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Clause {
    /// Gangs of other queues than this leaf that no guarantee covers.
    Share(usize),
    /// Gangs of this leaf with less than this priority, for a claimant that stands in this round.
    Standing(usize, i32, Round),
}

/// What a claimant could take but for a clause, and one gang that the clause shields.
struct Shielded<'a> {
    gang: GangId,
    nodes: BTreeMap<&'a NodeName, Resources>,
    /// What of it is in the claimant's own queue.
    quota: Resources,
    /// Whether pods that ask this of nodes would then fit.
    fits: HashMap<Vec<(Resources, Arc<Constraints>)>, bool>,
}

/// Remembers what is the same for the gangs of one queue and priority.
pub(super) struct Shields<'a> {
    engine: &'a Engine,
    standings: Standings,
    /// Each leaf's placed units, from the lowest priority up.
    spans: BTreeMap<usize, Vec<Span>>,
    known: HashMap<Clause, Option<Shielded<'a>>>,
}

impl<'a> Shields<'a> {
    pub fn of(engine: &'a Engine) -> Self {
        let (mut standings, mut spans) = (Standings::default(), BTreeMap::<_, Vec<_>>::new());
        for span in engine.gangs.keys().flat_map(|id| standings.of_gang(engine, id)) {
            spans.entry(span.run.leaf).or_default().push(span);
        }
        spans.values_mut().for_each(|all| all.sort_by_key(|span| span.run.rank.priority.0));
        Self { engine, standings, spans, known: HashMap::new() }
    }

    /// The clause without which the pods would have room, and the `quota` that they lack.
    pub fn blocker(
        &mut self,
        rank: &Rank,
        pods: &[Arc<Pod>],
        quota: &Resources,
    ) -> Option<Blocker> {
        let engine = self.engine;
        let evicts = !rank.surplus && !pods.iter().any(|pod| pod.never_evicts);
        let run: Run = engine.next_run(rank).filter(|_| evicts)?;
        let round = self.standings.of(engine, &run);
        let oversteps = round < Round::Fair && self.standings.oversteps(engine, &run);
        let clauses = [
            engine.settings.preemption.then_some(Clause::Standing(
                run.leaf,
                rank.priority.0,
                round,
            )),
            (engine.settings.reclaim && oversteps).then_some(Clause::Share(run.leaf)),
        ];
        clauses.into_iter().flatten().find_map(|clause| {
            let known = self.known.entry(clause);
            let shielded =
                known.or_insert_with(|| clause.shielded(engine, &self.spans)).as_mut()?;
            let frees = |(resource, amount)| amount <= shielded.quota.get(resource);
            if !quota.iter().all(frees) {
                return None;
            }
            let shape = pods.iter().map(|pod| (pod.requests.clone(), pod.constraints.clone()));
            let fits = shielded.fits.entry(shape.collect());
            fits.or_insert_with(|| engine.would_fit(pods, &shielded.nodes)).then(|| {
                let queue = engine.queues.tree.branches[run.leaf].queue.name.clone();
                let gang = shielded.gang.clone();
                match clause {
                    Clause::Share(_) => Blocker::Share { queue, gang },
                    Clause::Standing(..) => Blocker::Standing { queue, gang },
                }
            })
        })
    }
}

impl Clause {
    /// Nothing, if it shields nobody.
    fn shielded<'a>(
        self,
        engine: &'a Engine,
        spans: &BTreeMap<usize, Vec<Span>>,
    ) -> Option<Shielded<'a>> {
        let (Self::Share(own) | Self::Standing(own, ..)) = self;
        let tree = &engine.queues.tree;
        let reclaimable = |leaf: usize| {
            let apart =
                tree.branches[leaf].path.iter().filter(|at| !tree.branches[own].path.contains(at));
            leaf != own && apart.into_iter().all(|at| tree.branches[*at].queue.reclaimable)
        };
        let (reach, shields): (Vec<&Span>, _) = match self {
            Self::Share(_) => {
                let others = spans.iter().filter(|(leaf, _)| reclaimable(**leaf));
                let others = others.flat_map(|(_, spans)| spans);
                (others.filter(|span| span.round >= Round::Fair).collect(), Round::Spare)
            }
            Self::Standing(_, priority, round) => {
                let own = spans.get(&own)?.iter();
                (own.take_while(|span| span.run.rank.priority.0 < priority).collect(), round)
            }
        };
        reach.iter().find(|span| span.round < shields)?;

        let (mut gang, mut nodes, mut quota) =
            (None, BTreeMap::<_, Resources>::new(), Resources::NONE);
        for span in reach {
            let members = engine.members_of(span);
            if members.iter().any(|entry| entry.pod.protected) {
                continue;
            }
            gang = gang.or_else(|| (span.round < shields).then(|| span.run.rank.gang.clone()));
            for entry in members {
                let Some(node) = entry.node(Horizon::Later) else { continue };
                *nodes.entry(node).or_default() += &entry.pod.requests;
                quota.add_times(&entry.pod.requests, usize::from(span.run.leaf == own));
            }
        }
        Some(Shielded { gang: gang?, nodes, quota, fits: HashMap::new() })
    }
}

impl Engine {
    fn members_of(&self, span: &Span) -> Vec<&Entry> {
        let gang = &self.gangs[&span.run.rank.gang];
        let ranges = match span.run.rank.class {
            Some(class) => vec![(class, span.members.clone())],
            None => gang.minimum().into_iter().map(|count| 0..count).enumerate().collect(),
        };
        let members = ranges.into_iter().flat_map(|(class, range)| {
            let class = &gang.classes[class];
            class.bound.iter().chain(&class.claimed).skip(range.start).take(range.len())
        });
        members.map(|member| &self.pods[&member.uid]).collect()
    }

    /// Whether the pods fit, first come first seated, once this much is freed.
    fn would_fit(&self, pods: &[Arc<Pod>], freed: &BTreeMap<&NodeName, Resources>) -> bool {
        let filters = &self.filters[Horizon::Later];
        let others = self.nodes.all().filter(|(node, _)| !freed.contains_key(&node.name));
        let seats = freed.keys().filter_map(|name| self.nodes.get(name)).chain(others);
        let mut left: Vec<&[Arc<Pod>]> = pods.chunk_by(|a, b| a.requests == b.requests).collect();
        for (node, host) in seats {
            let mut taken = Resources::NONE;
            for row in &mut left {
                while let Some((pod, rest)) = row.split_first() {
                    let fits = pod.requests.positive().all(|(name, amount)| {
                        let freed = freed.get(&node.name).map(|it| it.get(name));
                        taken.get(name) + amount <= host.free(name) + freed.unwrap_or_default()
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
