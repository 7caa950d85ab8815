//! What a starving gang may take, cheapest first.

use std::collections::BTreeSet;

use quiesce_api::{GangId, NodeName, Resources, Rule, Uid};

use super::Engine;
use super::entry::{Eviction, Horizon};
use super::rank::{Rank, Run};
use super::standing::Standings;
use super::walk::{Round, Span};

/// A unit that the claimant may take.
#[derive(Clone, Debug)]
pub(super) struct Prey {
    pub rank: Rank,
    pub rule: Rule,
    /// Each pod, with its node if it only claims room there.
    pub pods: Vec<(Uid, Option<NodeName>)>,
}

impl Prey {
    /// The pods that would be evicted, not merely displaced.
    pub fn evicted(&self) -> impl Iterator<Item = &Uid> {
        self.pods.iter().filter(|(_, claim)| claim.is_none()).map(|(uid, _)| uid)
    }
}

/// A claimant, counted as placed.
pub(super) struct Hunter {
    run: Run,
    standing: Round,
    /// Otherwise it takes only claimed room.
    evicts: bool,
    oversteps: bool,
}

impl Hunter {
    /// Nothing, if it is plain without any standing that there is no prey.
    pub fn new(engine: &Engine, standings: &mut Standings, run: Run, evicts: bool) -> Option<Self> {
        let register = &engine.register.index;
        let last = &register.runs.last()?.rank;
        let alone = register.families.keys().all(|family| *family == run.leaf);
        let nobody_yields = !evicts || alone && !last.surplus && last.priority <= run.rank.priority;
        (!nobody_yields || !engine.claimants.is_empty()).then(|| Self {
            standing: standings.of(engine, &run),
            oversteps: standings.oversteps(engine, &run),
            run,
            evicts,
        })
    }

    fn position(&self) -> (Round, &Rank) {
        (self.standing, &self.run.rank)
    }

    /// Other gangs' units that it outranks, from the worst up.
    fn outranked<'a>(
        &'a self,
        engine: &'a Engine,
        standings: &'a mut Standings,
    ) -> impl Iterator<Item = Span> {
        (0..)
            .map_while(|at| standings.worst(engine, at, self.position()))
            .filter(|span| span.run.rank.gang != self.run.rank.gang)
    }

    /// Whether the rules of reclaim or preemption let it evict units that it outranks.
    fn may_evict(&self, engine: &Engine, victim: &Span) -> bool {
        let (own, theirs) = (&self.run, &victim.run);
        if theirs.leaf == own.leaf {
            let order = own.rank.priority.0.cmp(&theirs.rank.priority.0);
            return self.evicts
                && engine.settings.preemption
                && (order.is_gt() || order.is_eq() && theirs.rank.surplus);
        }
        let branches = &engine.queues.tree.branches;
        let (theirs, own) = (&branches[theirs.leaf].path, &branches[own.leaf].path);
        let shared = theirs.iter().zip(own).take_while(|(a, b)| a == b).count();
        let shielded = match victim.round {
            Round::Own => true,
            Round::Inherited(depth, _) => depth.0 >= shared,
            Round::Fair => self.oversteps,
            Round::Spare => false,
        };
        self.evicts
            && engine.settings.reclaim
            && !shielded
            && theirs[shared..].iter().all(|at| branches[*at].queue.reclaimable)
    }

    /// Whether its prey might free `deficit`, and something under the branch `limited`. This looks
    /// at no pod, and errs only towards yes.
    pub fn has_hope(
        &self,
        engine: &Engine,
        standings: &mut Standings,
        mut deficit: Resources,
        mut limited: Option<usize>,
    ) -> bool {
        self.outranked(engine, standings).any(|span| {
            let (id, path) =
                (&span.run.rank.gang, &engine.queues.tree.branches[span.run.leaf].path);
            if !self.may_evict(engine, &span) && !engine.claimants.contains(id) {
                return false;
            }
            let mut freed = Resources::NONE;
            match span.run.rank.class {
                Some(_) => freed.add_times(&span.run.size, span.members.len()),
                None => freed += &engine.gangs[id].taken[Horizon::Later],
            }
            deficit -= &freed;
            limited.take_if(|limited| path.contains(limited));
            deficit.is_empty() && limited.is_none()
        })
    }

    /// The units that it may take, cheapest first: claimed room, which costs no work, and then from
    /// the worst standing up. A gang's surplus always comes before its minimum.
    ///
    /// The list ends once it has `least` units and they take `deficit`.
    pub fn prey(
        &self,
        engine: &Engine,
        standings: &mut Standings,
        mut deficit: Resources,
        least: usize,
    ) -> Vec<Prey> {
        let others = engine.claimants.iter().filter(|id| **id != self.run.rank.gang);
        let mut claimed: Vec<Span> = others.flat_map(|id| standings.of_gang(engine, id)).collect();
        claimed.retain(|span| span.position() > self.position());
        claimed.sort_by(|a, b| b.position().cmp(&a.position()));
        let spans = claimed.into_iter().map(|span| (span, true));

        let (mut prey, mut pinned) = (Vec::new(), BTreeSet::<GangId>::new());
        for (span, free) in spans.chain(self.outranked(engine, standings).map(|span| (span, false)))
        {
            let (rank, permitted) = (&span.run.rank, self.may_evict(engine, &span));
            if !permitted && !engine.claimants.contains(&rank.gang) {
                pinned.extend(rank.surplus.then(|| rank.gang.clone()));
                continue;
            }
            let runs = engine.gangs[&rank.gang].total(|class| class.bound.len()) > 0;
            let rule =
                if span.run.leaf == self.run.leaf { Rule::Preemption } else { Rule::Reclaim };
            for pods in engine.units(&span) {
                let unit = Prey { rank: rank.clone(), rule, pods };
                let displaces = unit.evicted().next().is_none();
                // A minimum goes with the members that run beside it.
                if free != (displaces && (rank.class.is_some() || !runs)) {
                    continue;
                }
                if !(displaces || permitted && engine.is_exposed(&unit)) {
                    pinned.insert(rank.gang.clone());
                } else if rank.class.is_some() || !pinned.contains(&rank.gang) {
                    unit.pods.iter().for_each(|(uid, _)| deficit -= &engine.pods[uid].pod.requests);
                    prey.push(unit);
                    if prey.len() >= least && deficit.is_empty() {
                        return prey;
                    }
                }
            }
        }
        prey
    }
}

impl Engine {
    /// The pods of each unit in a span, from the worst up.
    fn units(&self, span: &Span) -> Box<dyn Iterator<Item = Vec<(Uid, Option<NodeName>)>> + '_> {
        let gang = &self.gangs[&span.run.rank.gang];
        let placed =
            |class: usize| gang.classes[class].bound.iter().chain(&gang.classes[class].claimed);
        let pod = |uid: &Uid| (uid.clone(), self.pods[uid].claim().cloned());
        let Some(class) = span.run.rank.class else {
            let counts = gang.minimum().into_iter().enumerate();
            let members = counts.flat_map(|(class, count)| placed(class).take(count));
            return Box::new(std::iter::once(members.map(|member| pod(&member.uid)).collect()));
        };
        let worse = gang.classes[class].placed() - span.members.end;
        let members = placed(class).rev().skip(worse).take(span.members.len());
        Box::new(members.map(move |member| vec![pod(&member.uid)]))
    }

    /// Whether nothing about its pods forbids evicting a unit.
    fn is_exposed(&self, unit: &Prey) -> bool {
        let exposed = |(uid, _): &(Uid, _)| {
            !self.pods[uid].pod.protected && self.pods[uid].eviction != Eviction::Refused
        };
        let affordable = |uid| {
            let mut exhausted = self.budgets.values().filter(|budget| budget.allowed == 0);
            !exhausted.any(|budget| budget.covers(&self.pods[uid].pod))
        };
        unit.pods.iter().all(exposed) && unit.evicted().all(affordable)
    }
}
