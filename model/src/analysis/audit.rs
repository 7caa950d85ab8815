//! Whether the rules allow what a real scheduler was seen to do.
//!
//! They do if there is a run of theirs that hears the same outside changes in the same order and
//! makes exactly the same writes, each no sooner than what it rests on, and that has nothing left
//! to do wherever the real one rested.

use std::collections::BTreeSet;

use foldhash::{HashSet, HashSetExt};
use quiesce_api::manifest::Manifests;
use quiesce_api::{GangId, NodeName, QueueName, RoleName};

use super::missing::Unusable;
use super::name::Rules;
use super::sketch::{Deed, Member, Pace, Round, Sketch, Study};

/// A pod's place in its workload. Under Kueue only the workload counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Its workload.
    pub workload: GangId,
    /// Its role.
    pub role: RoleName,
    /// Its index in that role.
    pub index: u32,
}

/// One thing that was seen on a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Observation {
    /// A queue was created, later than those before it.
    Opened(QueueName),
    /// A workload was submitted.
    Submitted(GangId),
    /// A controller created a pod. Kueue's rules pass over this.
    Created(Slot),
    /// An evicted pod has left.
    Gone(Slot),
    /// A controller restarted or ended its workload, for an eviction.
    Restarted(GangId),
    /// The scheduler let a workload's controller create its pods.
    Enqueued(GangId),
    /// The scheduler bound a pod, or admitted a workload.
    Bound(Slot, NodeName),
    /// The scheduler evicted a pod, or a workload.
    Evicted(Slot),
    /// The scheduler had seen everything, and did nothing more.
    Rested,
    /// The history is about to be cut off. What follows only completes the rounds before it.
    Ending,
}

/// The position of the first observation that no run of the rules explains, if there is one.
pub(super) fn first_departure(
    mut manifests: Manifests,
    rules: Rules,
    history: &[Observation],
) -> Result<Option<usize>, Unusable> {
    let age =
        |name: &QueueName| history.iter().position(|o| *o == Observation::Opened(name.clone()));
    manifests.volcano.queues.sort_by_cached_key(|queue| age(&queue.name));
    let names = Names { manifests: &manifests, whole: rules == Rules::Kueue0_19 };
    let mut audit = Audit { changes: Vec::new(), deeds: Vec::new() };
    for (at, observation) in history.iter().enumerate() {
        let unknown = || Unusable::because(format!("{observation:?} is not about these manifests"));
        names.enter(at, observation, &mut audit).ok_or_else(unknown)?;
    }
    audit.changes.push((history.len(), Change::End));
    rules.study(&manifests, None, audit)?
}

struct Names<'a> {
    manifests: &'a Manifests,
    whole: bool,
}

impl Names<'_> {
    fn workload(&self, name: &GangId) -> Option<usize> {
        self.manifests.workloads.iter().position(|workload| workload.name == *name)
    }

    fn member(&self, slot: &Slot) -> Option<Member> {
        let workload = self.workload(&slot.workload)?;
        if self.whole {
            return Some(Member::whole(workload));
        }
        let roles = &self.manifests.workloads[workload].roles;
        let role = roles.iter().position(|role| role.name == slot.role)?;
        Some(Member { workload, role, index: slot.index })
    }

    fn node(&self, name: &NodeName) -> Option<usize> {
        let mut nodes = self.manifests.nodes.iter();
        if self.whole { Some(0) } else { nodes.position(|node| node.name == *name) }
    }

    fn enter(&self, at: usize, observation: &Observation, audit: &mut Audit) -> Option<()> {
        let Audit { changes, deeds } = audit;
        match observation {
            Observation::Opened(_) => {}
            Observation::Created(_) if self.whole => {}
            Observation::Submitted(name) => {
                changes.push((at, Change::Submit(self.workload(name)?)))
            }
            Observation::Created(slot) => changes.push((at, Change::Create(self.member(slot)?))),
            Observation::Gone(slot) => changes.push((at, Change::Exit(self.member(slot)?))),
            Observation::Restarted(name) => changes.push((at, Change::React(self.workload(name)?))),
            Observation::Rested => changes.push((at, Change::Rest)),
            Observation::Ending => changes.push((at, Change::End)),
            Observation::Enqueued(name) => deeds.push((at, Deed::Enqueue(self.workload(name)?))),
            Observation::Evicted(slot) => deeds.push((at, Deed::Evict(self.member(slot)?))),
            Observation::Bound(slot, node) => {
                deeds.push((at, Deed::Bind(self.member(slot)?, self.node(node)?)));
            }
        }
        Some(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Submit(usize),
    Create(Member),
    Exit(Member),
    React(usize),
    Rest,
    End,
}

/// The history, with each observation's position.
struct Audit {
    changes: Vec<(usize, Change)>,
    deeds: Vec<(usize, Deed)>,
}

/// One attempt to explain it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Attempt<S> {
    state: S,
    heard: usize,
    explained: Vec<bool>,
    /// Kueue can evict a workload before its Job has reacted to the admission. Nothing then shows,
    /// and its quota comes back at once.
    fleeting: BTreeSet<Member>,
}

impl Study for Audit {
    type Result = Result<Option<usize>, Unusable>;

    const NAMES_ALL: bool = true;

    fn of<S: Sketch>(self, sketch: &S) -> Self::Result {
        let explained = vec![false; self.deeds.len()];
        let first = Attempt { state: sketch.start(), heard: 0, explained, fleeting: [].into() };
        let (mut open, mut known, mut furthest) = (vec![first], HashSet::new(), 0);
        while let Some(attempt) = open.pop() {
            let (at, change) = self.changes[attempt.heard];
            let owed = self.deeds.iter().zip(&attempt.explained).find(|(_, done)| !**done);
            let owed = owed.map_or(usize::MAX, |((at, _), _)| *at);
            furthest = furthest.max(at.min(owed));
            let mut next = self.decisions(sketch, &attempt);
            // A write that was seen before a change cannot rest on it.
            if at < owed && attempt.fleeting.is_empty() {
                if change == Change::End {
                    return Ok(None);
                }
                next.extend(hear(sketch, &attempt, change));
            }
            open.extend(next.into_iter().filter(|next| known.insert(next.clone())));
        }
        match sketch.overflow().happened() {
            true => {
                Err(Unusable::because("a single decision had too many outcomes to try them all"))
            }
            false => Ok(Some(furthest)),
        }
    }
}

impl Audit {
    fn decisions<S: Sketch>(&self, sketch: &S, from: &Attempt<S::State>) -> Vec<Attempt<S::State>> {
        let mut next = Vec::new();
        if sketch.awaits_batch(&from.state) {
            let mut attempt = from.clone();
            sketch.unpark(&mut attempt.state);
            next.push(attempt);
        }
        for Round { deeds, after } in sketch.rounds(&from.state) {
            let mut attempts = vec![Attempt { state: after, ..from.clone() }];
            for deed in deeds {
                attempts = attempts.iter().flat_map(|it| self.account_for::<S>(it, deed)).collect();
            }
            next.extend(attempts);
        }
        for member in sketch.leaving(&from.state) {
            let mut attempt = from.clone();
            if attempt.fleeting.remove(&member) {
                sketch.exit(&mut attempt.state, member);
                next.push(attempt);
            }
        }
        next
    }

    /// A write must be the next one seen about its pod, and come before the next rest.
    fn account_for<S: Sketch>(
        &self,
        from: &Attempt<S::State>,
        deed: Deed,
    ) -> Vec<Attempt<S::State>> {
        let mut next = Vec::new();
        match deed {
            Deed::Evict(member) if from.fleeting.contains(&member) => return vec![from.clone()],
            Deed::Bind(member, _) if S::PACE == Pace::Cycles => {
                next.push(Attempt { fleeting: &from.fleeting | &[member].into(), ..from.clone() });
            }
            _ => {}
        }
        let about = |deed: Deed| match deed {
            Deed::Enqueue(workload) => Err(workload),
            Deed::Bind(member, _) | Deed::Evict(member) => Ok(member),
        };
        let rest = self.changes[from.heard..].iter().find(|(_, change)| *change == Change::Rest);
        let open = |at: &usize| !from.explained[*at] && about(self.deeds[*at].1) == about(deed);
        if let Some(at) = (0..self.deeds.len()).find(open)
            && self.deeds[at].1 == deed
            && rest.is_none_or(|(rest, _)| self.deeds[at].0 < *rest)
        {
            let mut attempt = from.clone();
            attempt.explained[at] = true;
            next.push(attempt);
        }
        next
    }
}

fn hear<S: Sketch>(
    sketch: &S,
    from: &Attempt<S::State>,
    change: Change,
) -> Option<Attempt<S::State>> {
    let mut next = Attempt { heard: from.heard + 1, ..from.clone() };
    let state = &mut next.state;
    match change {
        Change::Submit(new) if !sketch.submissions(state, new).is_empty() => {
            sketch.submit(state, new)
        }
        Change::Create(pod) if sketch.vacancies(state).contains(&pod) => sketch.create(state, pod),
        Change::Exit(pod) if sketch.leaving(state).contains(&pod) => sketch.exit(state, pod),
        Change::React(of) if sketch.provoked(state).contains(&of) => sketch.react(state, of),
        Change::Rest if rests(sketch, state) => {}
        _ => return None,
    }
    Some(next)
}

fn rests<S: Sketch>(sketch: &S, state: &S::State) -> bool {
    !sketch.awaits_batch(state) && sketch.rounds(state).iter().any(|round| round.after == *state)
}
