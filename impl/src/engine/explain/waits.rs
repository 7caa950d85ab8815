//! Every waiting pod's cause, found in order of rank.
//!
//! Whether a pod wants nodes depends on those before it, who may use up its queue's limit, and on
//! those beside it, who may want the same free room.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Pod, Resources, Uid};

use super::cause::Cause;
use super::diagnose::{Diagnosis, over_limit};
use super::headroom::Headroom;
use super::view::View;
use crate::engine::cache::{Gang, Horizon, MemberSet};
use crate::engine::queue::{AdmissionWait, Rank};

/// Why some of a gang's pods wait.
pub(super) struct Wait {
    pub cause: Cause,
    pub pods: Vec<Arc<Pod>>,
    /// Their rank, and how many of them would start together. None if they are not in line.
    pub unit: Option<(Rank, usize)>,
}

/// For each gang that waits, its waits, best rank first. The first also goes for the pods that
/// none lists.
pub(super) type Waits<'a> = BTreeMap<&'a GangId, Vec<Wait>>;

/// Pods that are given quota at one rank.
type Turn = (Rank, Vec<Arc<Pod>>);

struct Line<'a> {
    view: View<'a>,
    diagnosis: Diagnosis<'a>,
    headroom: Headroom<'a>,
    /// What each gang that has been given quota would take, and be charged.
    given: BTreeMap<&'a GangId, (Resources, Resources)>,
    waits: Waits<'a>,
}

impl<'a> View<'a> {
    pub(super) fn waits(self) -> Waits<'a> {
        let mut line = Line {
            view: self,
            diagnosis: Diagnosis::of(self),
            headroom: Headroom::of(self),
            given: BTreeMap::new(),
            waits: Waits::new(),
        };
        let mut turns = Vec::new();
        for id in self.cache.waiting().union(self.cache.claimants()) {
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
        line.note_crowding();
        line.waits
    }

    /// What a gang has in line: its minimum, and the other ready members of each class.
    fn turns(self, id: &GangId) -> Result<Vec<Turn>, Cause> {
        let gang = self.cache.gang(id);
        if self.cache.claimants().contains(id)
            && !(gang.is_solo() && self.cache.waiting().contains(id))
        {
            return Err(Cause::Claimed);
        }
        if let Some(cause) = self.declaration(id) {
            return Err(cause);
        }
        let minimum = if gang.is_whole() {
            Vec::new()
        } else {
            self.cache.missing_members(gang).ok_or_else(|| self.unready(gang))?
        };
        let within: foldhash::HashSet<&Uid> = minimum.iter().map(|pod| &pod.uid).collect();
        let singles = (0..gang.classes.len()).map(|at| {
            let pods = self.cache.ready(gang, at, Bound::Unbounded);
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
        self.waits.entry(id).or_default().push(Wait { cause, pods, unit });
    }

    /// What a gang would take and be charged with these pods too, and how much more that is.
    fn with(&self, id: &GangId, pods: &[Arc<Pod>]) -> ((Resources, Resources), Resources) {
        let gang = self.view.cache.gang(id);
        let now = || (gang.taken[Horizon::Later].clone(), gang.charge(Horizon::Later));
        let (mut taken, charged) = self.given.get(id).cloned().unwrap_or_else(now);
        for pod in pods {
            taken += &pod.requests;
        }
        let charge = gang.charge_for(taken.clone());
        let mut more = charge.clone();
        more -= &charged;
        ((taken, charge), more)
    }

    /// The limit that the pods pass even with nobody ahead of them.
    fn limit(&self, id: &GangId, pods: &[Arc<Pod>], needed: &Resources) -> Option<Cause> {
        let at =
            self.view.quota().exceeded_limit(&MemberSet::new(id, pods.to_vec()), Horizon::Later)?;
        let queue = &self.view.tree().branches[at].queue;
        Some(over_limit(queue, self.diagnosis.charged(at), needed))
    }

    /// Gives quota to a minimum, or to as many single members as it holds.
    fn take_turn(&mut self, id: &'a GangId, rank: Rank, mut pods: Vec<Arc<Pod>>) {
        let gang = self.view.cache.gang(id);
        let Some(leaf) = self.view.quota().open_leaf(id) else { return };
        // A surplus waits for what its minimum waits for.
        let minimum = self.waits.get(id).filter(|_| !gang.is_whole());
        let minimum = minimum.map(|waits| waits[0].cause.clone());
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
            let (gang, mut aside) = (self.view.cache.gang(id), Vec::<Wait>::new());
            let members = gang.classes.iter().flat_map(|it| it.claimed.iter().chain(&it.pending));
            for info in members.map(|member| self.view.cache.pod(&member.uid)) {
                let cause = match &info.pod.constraints.unsupported {
                    Some(field) => Cause::Unsupported { field: field.clone() },
                    None if info.claim().is_some() => Cause::Claimed,
                    None if info.pod.gated => Cause::Gated,
                    None if info.is_backing_off() || !gang.may_place(info) => Cause::Refused,
                    None => continue,
                };
                match aside.last_mut().filter(|last| last.cause == cause) {
                    Some(last) => last.pods.push(info.pod.clone()),
                    None => aside.push(Wait { cause, pods: vec![info.pod.clone()], unit: None }),
                }
            }
            self.waits.entry(id).or_default().extend(aside);
        }
    }

    /// Groups that have no pods yet, and are not admitted.
    fn admit(&mut self) {
        let (view, tree) = (self.view, self.view.tree());
        let groups = view.cache.gangs_where(Gang::awaits_admission);
        let names: BTreeSet<_> = groups.keys().copied().cloned().collect();
        if names.is_empty() {
            return;
        }
        let turns: BTreeMap<_, _> =
            view.quota().admissions(view.settings, &names).into_iter().collect();
        for (id, gang) in groups {
            let Some(group) = gang.group.as_ref().filter(|_| !self.waits.contains_key(id)) else {
                continue;
            };
            let needed = &group.min_resources;
            let too_big = || {
                let mut path = tree.branches[tree.charged_leaf(&group.queue)].path.iter();
                let at = path.find(|at| !tree.fits_limits(**at, needed))?;
                Some(over_limit(&tree.branches[*at].queue, self.diagnosis.charged(*at), needed))
            };
            let behind = || {
                let AdmissionWait { branch, held, first } = turns.get(id)?.as_ref()?;
                Some(match over_limit(&tree.branches[*branch].queue, held, needed) {
                    Cause::Limit { queue, limit, needed, .. } if first.is_some() => {
                        Cause::Queued { queue, limit, needed, gang: first.clone() }
                    }
                    cause => cause,
                })
            };
            if let Some(cause) = view.declaration(id).or_else(too_big).or_else(behind) {
                self.conclude(id, cause, Vec::new(), None);
            }
        }
    }

    /// An autoscaler tries all unschedulable pods on the free room, reserved or not, and adds nodes
    /// for those left over. So pods that are kept from free room want nodes, all of them, exactly
    /// if they would not fit into it together.
    fn note_crowding(&mut self) {
        let all = self.waits.values_mut().flatten();
        let kept =
            all.filter(|it| matches!(it.cause, Cause::Reserved { .. } | Cause::Behind { .. }));
        let kept: Vec<&mut Wait> = kept.collect();
        let mut pods: Vec<_> = kept.iter().flat_map(|wait| &wait.pods).cloned().collect();
        pods.sort_by(|a, b| b.requests.cmp(&a.requests));
        let alone =
            matches!(&kept[..], [Wait { unit: Some((_, count)), .. }] if *count == pods.len());
        if !pods.is_empty() && !alone && self.view.shortage(&pods).is_some() {
            for wait in kept {
                wait.cause = Cause::Crowded { cause: Box::new(wait.cause.clone()) };
            }
        }
    }
}
