//! Whose room a starving gang takes.

use std::collections::BTreeSet;

use quiesce_api::{Action, NodeName, Place, Rule, Uid, Victim};

use super::Engine;
use super::entry::{Eviction, Grant, Horizon};
use super::pack::{Party, Room};
use super::standing::{Rank, Round, Span};

/// How many victim sets are tried before the disruption budgets are taken to forbid them all.
const MOST_ATTEMPTS: usize = 64;

/// A unit that the claimant may take.
#[derive(Clone, Debug)]
pub(super) struct Prey {
    pub rank: Rank,
    rule: Rule,
    /// Each pod, with its node if it only claims room there.
    pub pods: Vec<(Uid, Option<NodeName>)>,
}

impl Prey {
    /// The pods that would be evicted, not merely displaced.
    fn evicted(&self) -> impl Iterator<Item = &Uid> {
        self.pods.iter().filter(|(_, claim)| claim.is_none()).map(|(uid, _)| uid)
    }
}

impl Engine {
    /// Whether the rules of reclaim or preemption let a claimant evict units that it outranks.
    fn yields_to(&self, victim: &Span, claimant: &Rank, leaf: usize) -> bool {
        if victim.leaf == leaf {
            let (own, theirs) = (claimant.priority.0, victim.rank.priority.0);
            return own > theirs || own == theirs && victim.rank.surplus;
        }
        let branches = &self.queues.tree.branches;
        let (theirs, own) = (&branches[victim.leaf].path, &branches[leaf].path);
        let shared = theirs.iter().zip(own).take_while(|(a, b)| a == b).count();
        let guaranteed = match victim.round {
            Round::Own => true,
            Round::Inherited(depth, _) => depth.0 >= shared,
            Round::Fair | Round::Spare => false,
        };
        !guaranteed && theirs[shared..].iter().all(|at| branches[*at].queue.reclaimable)
    }

    /// The units that a claimant may take, cheapest first: claimed room, which costs no work, and
    /// then from the worst standing up. A gang's surplus always comes before its minimum.
    pub(super) fn prey(
        &self,
        spans: &[Span],
        standing: Round,
        claimant: &Rank,
        leaf: usize,
        evicts: bool,
    ) -> Vec<Prey> {
        let outranked =
            spans.iter().rev().take_while(|span| (span.round, &span.rank) > (standing, claimant));
        let (mut prey, mut pinned) = (Vec::new(), BTreeSet::new());
        for span in outranked.filter(|span| span.rank.gang != claimant.gang) {
            let (id, gang) = (&span.rank.gang, &self.gangs[&span.rank.gang]);
            let permitted = evicts && self.yields_to(span, claimant, leaf);
            if !permitted && !self.claimants.contains(id) {
                pinned.insert(id);
                continue;
            }
            let placed = |class: usize| {
                let members = gang.classes[class].bound.iter().chain(&gang.classes[class].claimed);
                members.map(|member| (member.uid.clone(), self.pods[&member.uid].claim().cloned()))
            };
            let units: Vec<Vec<_>> = match span.rank.class {
                Some(class) => placed(class)
                    .take(span.members.end)
                    .skip(span.members.start)
                    .map(|pod| vec![pod])
                    .collect(),
                None if pinned.contains(id) => continue,
                None => vec![
                    gang.minimum()
                        .into_iter()
                        .enumerate()
                        .flat_map(|(class, count)| placed(class).take(count))
                        .collect(),
                ],
            };
            let rule = if span.leaf == leaf { Rule::Preemption } else { Rule::Reclaim };
            for pods in units.into_iter().rev() {
                let unit = Prey { rank: span.rank.clone(), rule, pods };
                let exposed = |(uid, _): &(Uid, _)| {
                    !self.pods[uid].pod.protected && self.pods[uid].eviction != Eviction::Refused
                };
                let affordable = |uid| {
                    self.budgets
                        .values()
                        .all(|budget| budget.allowed > 0 || !budget.covers(&self.pods[uid].pod))
                };
                if unit.evicted().next().is_none()
                    || permitted && unit.pods.iter().all(exposed) && unit.evicted().all(affordable)
                {
                    prey.push(unit);
                } else {
                    pinned.insert(id);
                }
            }
        }
        prey.sort_by_key(|unit| unit.evicted().next().is_some());
        prey
    }

    fn take(&mut self, unit: &Prey) {
        for (uid, claim) in &unit.pods {
            self.edit(uid, |entry| match claim {
                Some(_) => entry.grant = Grant::None,
                None => entry.eviction = Eviction::Sent,
            });
        }
    }

    fn spare(&mut self, unit: &Prey) {
        for (uid, claim) in &unit.pods {
            self.edit(uid, |entry| match claim {
                Some(node) => entry.grant = Grant::Claimed(node.clone()),
                None => entry.eviction = Eviction::None,
            });
        }
    }

    /// Takes the cheapest units that make room, with none to spare. If there are none, nothing
    /// is changed.
    fn make_room<'a>(
        &mut self,
        claimant: &Rank,
        party: &Party,
        prey: &[&'a Prey],
    ) -> Option<(Vec<Place>, Vec<&'a Prey>)> {
        let admitted =
            |engine: &Self| engine.quota_admits(&claimant.gang, &party.size, Horizon::Later);
        let mut count = 0;
        let mut places = loop {
            if let Some(places) = admitted(self).then(|| self.pack(party, Room::Freeing)).flatten()
            {
                break places;
            }
            if count == prey.len() {
                prey.iter().for_each(|unit| self.spare(unit));
                return None;
            }
            let more = (count + 1 + count / 2).min(prey.len());
            prey[count..more].iter().for_each(|unit| self.take(unit));
            count = more;
        };
        // Sparing one only ever makes it harder to spare another, so one pass leaves none to spare.
        let (mut taken, mut whole_gangs) = (Vec::new(), BTreeSet::new());
        for unit in prey[..count].iter().rev() {
            if !whole_gangs.contains(&unit.rank.gang) {
                self.spare(unit);
                if admitted(self) {
                    if self.fits_at(&places, party.yields, Room::Freeing) {
                        continue;
                    }
                    if let Some(elsewhere) = self.pack(party, Room::Freeing) {
                        places = elsewhere;
                        continue;
                    }
                }
                self.take(unit);
            }
            whole_gangs.extend(unit.rank.class.is_none().then_some(&unit.rank.gang));
            taken.push(*unit);
        }
        Some((places, taken))
    }

    /// Those of the units taken that draw on the first disruption budget that is overdrawn.
    fn overdrawing<'a>(&self, taken: &[&'a Prey]) -> Vec<&'a Prey> {
        let drawing = |budget: &std::sync::Arc<quiesce_api::Budget>| {
            let covered = |uid: &Uid| budget.covers(&self.pods[uid].pod);
            let units: Vec<&Prey> =
                taken.iter().copied().filter(|unit| unit.evicted().any(covered)).collect();
            let overdrawn = || {
                self.evicting.iter().filter(|uid| covered(uid)).count() > budget.allowed as usize
            };
            (!units.is_empty() && overdrawn()).then_some(units)
        };
        self.budgets.values().find_map(drawing).unwrap_or_default()
    }

    /// Claims room for a party if permitted victims, or pods that are leaving anyway, make enough.
    pub(super) fn claim(&mut self, claimant: &Rank, party: &Party, prey: &[Prey]) -> bool {
        let mut attempts = vec![prey.iter().collect::<Vec<_>>()];
        for _ in 0..MOST_ATTEMPTS {
            let Some(prey) = attempts.pop() else { break };
            let Some((places, taken)) = self.make_room(claimant, party, &prey) else { continue };
            let overdrawing = self.overdrawing(&taken);
            if overdrawing.is_empty() {
                self.commit_claim(places, &taken);
                return true;
            }
            taken.iter().for_each(|unit| self.spare(unit));
            // A set within the budget lacks one of these, and with it its gang's minimum.
            for out in overdrawing.iter().rev().take(MOST_ATTEMPTS) {
                let goes = |unit: &&Prey| {
                    std::ptr::eq(*unit, *out)
                        || unit.rank.class.is_none() && unit.rank.gang == out.rank.gang
                };
                attempts.push(prey.iter().copied().filter(|unit| !goes(unit)).collect());
            }
        }
        false
    }

    pub(super) fn commit_claim(&mut self, places: Vec<Place>, taken: &[&Prey]) {
        let (mut victims, mut displaced) = (Vec::new(), Vec::new());
        for unit in taken {
            self.gang_chores.insert(unit.rank.gang.clone());
            for (uid, claim) in &unit.pods {
                match claim {
                    Some(_) => displaced.push(self.reference(uid)),
                    None => victims.push(Victim { pod: self.reference(uid), rule: unit.rule }),
                }
            }
        }
        self.grant(&places, Grant::Claimed);
        self.outbox.push(Action::Claim { places, victims, displaced });
    }
}
