//! Every waiting pod's cause, found in order of rank.
//!
//! Whether a pod wants nodes depends on those before it, who may use up its queue's limit, and on
//! those beside it, who may want the same free room.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{GangId, Pod, Resources, Uid};

use super::cause::Cause;
use super::diagnose::{Diagnosis, over_limit};
use super::headroom::Headroom;
use crate::Engine;
use crate::engine::admission::Wait;
use crate::engine::entry::Horizon;
use crate::engine::rank::Rank;

/// Why some of a gang's pods wait.
pub(super) struct Verdict {
    pub cause: Cause,
    pub pods: Vec<Arc<Pod>>,
    /// Their rank, and how many of them would start together. None if they are not in line.
    pub unit: Option<(Rank, usize)>,
}

/// For each gang that waits, its verdicts, best rank first. The first also goes for the pods that
/// none lists.
pub(super) type Verdicts<'a> = BTreeMap<&'a GangId, Vec<Verdict>>;

/// Pods that are given quota at one rank.
type Turn = (Rank, Vec<Arc<Pod>>);

struct Line<'a> {
    engine: &'a Engine,
    diagnosis: Diagnosis<'a>,
    headroom: Headroom<'a>,
    /// What each gang that has been given quota would take, and be charged.
    given: BTreeMap<&'a GangId, (Resources, Resources)>,
    verdicts: Verdicts<'a>,
}

impl Engine {
    pub(super) fn verdicts(&self) -> Verdicts<'_> {
        let mut line = Line {
            engine: self,
            diagnosis: Diagnosis::of(self),
            headroom: Headroom::of(self),
            given: BTreeMap::new(),
            verdicts: Verdicts::new(),
        };
        let mut turns = Vec::new();
        for id in self.waiting.union(&self.claimants) {
            match self.turns(id) {
                Ok(own) => turns.extend(own.into_iter().map(|(rank, pods)| (rank, id, pods))),
                Err(cause) => line.conclude(id, cause, Vec::new(), None),
            }
        }
        turns.sort_by(|a, b| a.0.cmp(&b.0));
        for (rank, id, pods) in turns {
            line.take_turn(id, rank, pods);
        }
        line.set_aside();
        line.admit();
        line.crowd();
        line.verdicts
    }

    /// What a gang has in line: its minimum, and the other ready members of each class.
    fn turns(&self, id: &GangId) -> Result<Vec<Turn>, Cause> {
        let gang = &self.gangs[id];
        if self.claimants.contains(id) && !(gang.is_solo() && self.waiting.contains(id)) {
            return Err(Cause::Claimed);
        }
        self.declaration(id).map_or(Ok(()), Err)?;
        let minimum = match gang.is_whole() {
            true => Vec::new(),
            false => self.missing_members(id).ok_or_else(|| self.unready(gang))?,
        };
        let within: foldhash::HashSet<&Uid> = minimum.iter().map(|pod| &pod.uid).collect();
        let singles = gang.classes.iter().enumerate().map(|(at, class)| {
            let pods = self.ready(id, class).map(|entry| &entry.pod);
            let pods = pods.filter(|pod| !within.contains(&pod.uid)).cloned().collect();
            (Rank::of(id, gang, Some(at)), pods)
        });
        let mut turns: Vec<Turn> = singles.collect();
        turns.push((Rank::of(id, gang, None), minimum));
        turns.retain(|(_, pods)| !pods.is_empty());
        if turns.is_empty() { Err(self.unready(gang)) } else { Ok(turns) }
    }
}

impl<'a> Line<'a> {
    fn conclude(
        &mut self,
        id: &'a GangId,
        cause: Cause,
        pods: Vec<Arc<Pod>>,
        unit: Option<(Rank, usize)>,
    ) {
        self.verdicts.entry(id).or_default().push(Verdict { cause, pods, unit });
    }

    /// What a gang would take and be charged with these pods too, and how much more that is.
    fn with(&self, id: &GangId, pods: &[Arc<Pod>]) -> ((Resources, Resources), Resources) {
        let gang = &self.engine.gangs[id];
        let now = || (gang.taken[Horizon::Later].clone(), gang.charge(Horizon::Later));
        let (mut taken, charged) = self.given.get(id).cloned().unwrap_or_else(now);
        pods.iter().for_each(|pod| taken += &pod.requests);
        let charge = gang.charge_for(taken.clone());
        let mut more = charge.clone();
        more -= &charged;
        ((taken, charge), more)
    }

    /// The limit that the pods pass even with nobody ahead of them.
    fn limit(&self, id: &GangId, pods: &[Arc<Pod>], needed: &Resources) -> Option<Cause> {
        let size = pods.iter().map(|pod| &pod.requests).sum();
        let at = self.engine.limit_passed(id, &size, Horizon::Later)?;
        let queue = &self.engine.queues.tree.branches[at].queue;
        Some(over_limit(queue, self.diagnosis.charged(at), needed))
    }

    /// Gives quota to a minimum, or to as many single members as it holds.
    fn take_turn(&mut self, id: &'a GangId, rank: Rank, mut pods: Vec<Arc<Pod>>) {
        let gang = &self.engine.gangs[id];
        let Some(leaf) = self.engine.open_leaf(id) else { return };
        // A surplus waits for what its minimum waits for.
        let minimum = self.verdicts.get(id).filter(|_| !gang.is_whole());
        let minimum = minimum.map(|verdicts| verdicts[0].cause.clone());
        if minimum.is_some() && !self.given.contains_key(id) {
            return;
        }
        let together = if rank.class.is_some() { 1 } else { pods.len() };
        let (unit, (_, needed)) =
            (Some((rank.clone(), together)), self.with(id, &pods[..together]));
        let mut refusal = self.limit(id, &pods[..together], &needed);
        refusal = refusal.or_else(|| self.headroom.refusal(id, leaf, &needed));
        if refusal.is_none() {
            let cause = minimum.unwrap_or_else(|| self.diagnosis.room(&rank, &pods[..together]));
            // Quota that is set aside for a gang which gets no nodes would keep others from theirs.
            if !cause.is_next_in_line() {
                return self.conclude(id, cause, pods, unit);
            }
            let mut count = 0;
            while count < pods.len() && refusal.is_none() {
                let (total, needed) = self.with(id, &pods[count..count + together]);
                refusal = self.headroom.refusal(id, leaf, &needed);
                if refusal.is_none() {
                    self.headroom.give(id, leaf, &needed);
                    self.given.insert(id, total);
                    count += together;
                }
            }
            let rest = pods.split_off(count);
            self.conclude(id, cause, std::mem::replace(&mut pods, rest), unit.clone());
        }
        if let Some(cause) = refusal {
            if !rank.surplus {
                self.headroom.wait(id, leaf, &self.with(id, &pods[..together]).1);
            }
            self.conclude(id, cause, pods, unit);
        }
    }

    /// Members that are not in line must not ask for nodes along with their gang.
    fn set_aside(&mut self) {
        for id in self.given.keys() {
            let (gang, mut aside) = (&self.engine.gangs[*id], Vec::<Verdict>::new());
            let members = gang.classes.iter().flat_map(|it| it.claimed.iter().chain(&it.pending));
            for entry in members.map(|member| &self.engine.pods[&member.uid]) {
                let cause = match &entry.pod.constraints.unsupported {
                    Some(field) => Cause::Unsupported { field: field.clone() },
                    None if entry.claim().is_some() => Cause::Claimed,
                    None if entry.pod.gated => Cause::Gated,
                    None if entry.resting || !gang.may_place(entry) => Cause::Refused,
                    None => continue,
                };
                match aside.last_mut().filter(|last| last.cause == cause) {
                    Some(last) => last.pods.push(entry.pod.clone()),
                    None => {
                        aside.push(Verdict { cause, pods: vec![entry.pod.clone()], unit: None })
                    }
                }
            }
            self.verdicts.entry(id).or_default().extend(aside);
        }
    }

    /// Groups that have no pods yet, and are not admitted.
    fn admit(&mut self) {
        let (engine, tree) = (self.engine, &self.engine.queues.tree);
        let groups = engine.gangs.iter().filter(|(_, gang)| gang.awaits_admission());
        let names: BTreeSet<_> = groups.clone().map(|(id, _)| id.clone()).collect();
        if names.is_empty() {
            return;
        }
        let waits: BTreeMap<_, _> = engine.admissions(&names).into_iter().collect();
        for (id, gang) in groups {
            let Some(group) = gang.group.as_ref().filter(|_| !self.verdicts.contains_key(id))
            else {
                continue;
            };
            let needed = &group.min_resources;
            let too_big = || {
                let mut path = tree.branches[tree.home(&group.queue)].path.iter();
                let at = path.find(|at| !tree.fits_limits(**at, needed))?;
                Some(over_limit(&tree.branches[*at].queue, self.diagnosis.charged(*at), needed))
            };
            let behind = || {
                let Wait { branch, held, first } = waits.get(id)?.as_ref()?;
                Some(match over_limit(&tree.branches[*branch].queue, held, needed) {
                    Cause::Limit { queue, limit, needed, .. } if first.is_some() => {
                        Cause::Queued { queue, limit, needed, gang: first.clone() }
                    }
                    cause => cause,
                })
            };
            if let Some(cause) = engine.declaration(id).or_else(too_big).or_else(behind) {
                self.conclude(id, cause, Vec::new(), None);
            }
        }
    }

    /// An autoscaler seats all unschedulable pods on the free room, reserved or not, and adds nodes
    /// for those left over. So pods that are kept from free room want nodes, all of them, exactly
    /// if they would not fit into it together.
    fn crowd(&mut self) {
        let all = self.verdicts.values_mut().flatten();
        let kept =
            all.filter(|it| matches!(it.cause, Cause::Reserved { .. } | Cause::Behind { .. }));
        let kept: Vec<&mut Verdict> = kept.collect();
        let mut pods: Vec<_> = kept.iter().flat_map(|verdict| &verdict.pods).cloned().collect();
        pods.sort_by(|a, b| b.requests.cmp(&a.requests));
        let alone =
            matches!(&kept[..], [Verdict { unit: Some((_, count)), .. }] if *count == pods.len());
        if !pods.is_empty() && !alone && self.engine.shortage(&pods).is_some() {
            for verdict in kept {
                verdict.cause = Cause::Crowded { cause: Box::new(verdict.cause.clone()) };
            }
        }
    }
}
