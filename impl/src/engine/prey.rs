//! What a starving gang may take, cheapest first.

use std::collections::BTreeSet;

use quiesce_api::{GangId, NodeName, Resources, Rule, Uid};

use super::Engine;
use super::entry::Horizon;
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
    oversteps: bool,
    /// The stranded gangs that it may take, whatever their standing.
    stranded: Vec<Prey>,
}

impl Hunter {
    /// Nothing, if it is plain without any standing that there is no prey. `holds_its_own` says that
    /// it would have room, but for a hold of its own queue.
    pub fn new(
        engine: &Engine,
        standings: &mut Standings,
        run: Run,
        stranded: &[GangId],
        holds_its_own: bool,
    ) -> Option<Self> {
        let register = &engine.register.index;
        let last = &register.runs.last()?.rank;
        let alone = register.families.keys().all(|family| *family == run.leaf);
        let nobody_yields = alone && !last.surplus && last.priority <= run.rank.priority;
        let others = stranded.iter().filter(|id| **id != run.rank.gang);
        let stranded: Vec<_> = others.filter_map(|id| engine.stranded_prey(id, run.leaf)).collect();
        (!nobody_yields || !engine.claimants.is_empty() || !stranded.is_empty()).then(|| Self {
            standing: standings.of(engine, &run),
            oversteps: holds_its_own || standings.oversteps(engine, &run),
            run,
            stranded,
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
        let yields = match victim.round {
            _ if theirs.leaf == own.leaf => {
                let order = own.rank.priority.0.cmp(&theirs.rank.priority.0);
                order.is_gt() || order.is_eq() && theirs.rank.surplus
            }
            Round::Own => false,
            Round::Inherited(depth, _) => depth.0 < engine.shared_depth(own.leaf, theirs.leaf),
            Round::Fair => !self.oversteps,
            Round::Spare => true,
        };
        yields && engine.rule_between(own.leaf, theirs.leaf).is_some()
    }

    /// How many of a span's units, from the worst up, it may evict.
    fn evictable(&self, engine: &Engine, standings: &mut Standings, span: &Span) -> usize {
        let (own, theirs) = (self.run.leaf, span.run.leaf);
        if !self.may_evict(engine, span) {
            0
        } else if own == theirs {
            span.members.len()
        } else {
            span.members.len() - standings.shielded(engine, span, engine.shared_depth(own, theirs))
        }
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
        !self.stranded.is_empty()
            || self.outranked(engine, standings).any(|span| {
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

    /// The units that it may take, cheapest first: stranded gangs and claimed room, which cost no
    /// work, and then from the worst standing up. A gang's surplus always comes before its minimum.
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
        let mut claimed = claimed.into_iter();
        let mut outranked = 0..;

        let (mut prey, mut pinned) = (self.stranded.clone(), BTreeSet::<GangId>::new());
        prey.iter()
            .flat_map(Prey::evicted)
            .for_each(|uid| deficit -= &engine.pods[uid].pod.requests);
        while let Some((span, free)) = claimed
            .next()
            .map(|span| (span, true))
            .or_else(|| Some((standings.worst(engine, outranked.next()?, self.position())?, false)))
        {
            let rank = &span.run.rank;
            let mut listed = self.stranded.iter().map(|unit| &unit.rank).chain([&self.run.rank]);
            if listed.any(|other| other.gang == rank.gang) {
                continue;
            }
            let evictable = self.evictable(engine, standings, &span);
            if evictable == 0 && !engine.claimants.contains(&rank.gang) {
                pinned.extend(rank.surplus.then(|| rank.gang.clone()));
                continue;
            }
            let runs = engine.gangs[&rank.gang].total(|class| class.bound.len()) > 0;
            let rule =
                if span.run.leaf == self.run.leaf { Rule::Preemption } else { Rule::Reclaim };
            for (at, pods) in engine.units(&span).enumerate() {
                let unit = Prey { rank: rank.clone(), rule, pods };
                let displaces = unit.evicted().next().is_none();
                // A minimum goes with the members that run beside it.
                if free != (displaces && (rank.class.is_some() || !runs)) {
                    continue;
                }
                // Within a queue a better standing is not enough, or small gangs would starve a large one.
                let is_ahead = span.run.leaf != self.run.leaf || self.run.rank < *rank;
                if !(displaces && is_ahead || at < evictable && engine.is_exposed(&unit)) {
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
        let exposed = |(uid, _): &(Uid, _)| !self.pods[uid].pod.protected;
        unit.pods.iter().all(exposed) && unit.evicted().all(|uid| self.could_evict(uid))
    }

    /// How many ancestors two leaves share.
    fn shared_depth(&self, one: usize, other: usize) -> usize {
        let path = |leaf: usize| self.queues.tree.branches[leaf].path.iter();
        path(one).zip(path(other)).take_while(|(a, b)| a == b).count()
    }

    /// The rule by which a gang of one leaf evicts in another, if queues and settings let it.
    fn rule_between(&self, own: usize, theirs: usize) -> Option<Rule> {
        if own == theirs {
            return self.settings.preemption.then_some(Rule::Preemption);
        }
        let mut left_behind = self.queues.tree.path(theirs).skip(self.shared_depth(own, theirs));
        (self.settings.reclaim && left_behind.all(|it| it.queue.reclaimable))
            .then_some(Rule::Reclaim)
    }

    fn stranded_prey(&self, id: &GangId, claimant: usize) -> Option<Prey> {
        let gang = &self.gangs[id];
        let unit = Prey {
            rank: Rank::of(id, gang, None),
            rule: self.rule_between(claimant, self.queues.tree.home(gang.queue()?))?,
            pods: gang.bound_members().map(|uid| (uid.clone(), None)).collect(),
        };
        self.is_exposed(&unit).then_some(unit)
    }
}
