//! A model as the checker's subject: events become its updates, and its cycles become decisions.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{Action, Event, GangId, Group, Key, Object, Place, Pod, PodRef, Timer};

use super::simulation::REQUEUE_MS;
use crate::schedulers::model::{CycleOutcome, Granularity, Model, PodIndex, Update, Write};
use crate::{Scenario, Subject};

/// The scenario's gangs, roles and nodes are in the order of the model's.
#[derive(Debug)]
pub(super) struct ModelSubject<M: Model> {
    model: Arc<M>,
    scenario: Arc<Scenario>,
    state: M::State,
    client: Client,
}

/// What the scheduler's client of the API server keeps, and the rules need not know.
#[derive(Clone, Debug, Default, Hash)]
struct Client {
    /// The identity of each pod, in order of position.
    pods: Vec<(PodIndex, PodRef)>,
    /// The workloads that were seen and are not in the state yet, since they can arrive in several
    /// ways.
    arriving: Vec<usize>,
    /// Those whose groups were deleted.
    withdrawn: BTreeSet<usize>,
    /// Those whose controllers wait to be told that they are enqueued, in order of arrival.
    awaiting_admission: Vec<usize>,
    /// A cycle starts once the writes of the one before have landed.
    unanswered: usize,
    requeue: RequeueTimer,
    /// Requeueing has raced with an exit. That may happen once in a run: any state that it leads to
    /// counts, but no loop lasts that must hit a gap of milliseconds on every lap.
    has_raced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum RequeueTimer {
    #[default]
    Unset,
    Running,
    Fired,
}

type Decision<M> = (ModelSubject<M>, Vec<Action>);

impl<M: Model> Subject for ModelSubject<M> {
    fn handle(&mut self, event: &Event) {
        match (event, M::GRANULARITY) {
            (Event::Seen { object: Object::Pod(pod) }, Granularity::Workloads) => {
                self.see_workload(pod);
            }
            (Event::Seen { object: Object::Pod(pod) }, Granularity::Pods) => self.see_pod(pod),
            (Event::Gone { key: Key::Pod(pod) }, Granularity::Pods) => self.forget_pod(pod),
            (Event::Seen { object: Object::Group(group) }, _) => self.see_group(group),
            (Event::Gone { key: Key::Group(name) }, _) => self.forget_group(name),
            (Event::Fired { .. }, _) => self.client.requeue = RequeueTimer::Fired,
            (Event::Answered { .. }, _) => self.client.unanswered -= 1,
            _ => {}
        }
    }

    fn decisions(&self) -> Vec<Decision<M>> {
        let Self { model, state, client, .. } = self;
        if let Some(&workload) = client.arriving.first() {
            return self.arrivals(workload);
        }
        if model.awaits_requeue(state) && client.requeue == RequeueTimer::Unset {
            return vec![self.set_timer()];
        }
        if client.unanswered > 0 {
            return Vec::new();
        }
        let mut outcomes = match client.requeue {
            RequeueTimer::Fired => model.requeue_outcomes(state),
            RequeueTimer::Unset | RequeueTimer::Running => model.cycle_outcomes(state),
        };
        outcomes.retain(|outcome| outcome.after != *state);
        // The order of decisions picks the counterexample, so it is not left to the model.
        outcomes.sort_by(|a, b| a.after.cmp(&b.after));
        outcomes.into_iter().map(|outcome| self.commit(outcome)).chain(self.race()).collect()
    }
}

impl<M: Model> ModelSubject<M> {
    pub fn new(model: Arc<M>, scenario: &Scenario) -> Self {
        let (state, scenario) = (model.start(), Arc::new(scenario.clone()));
        Self { model, scenario, state, client: Client::default() }
    }

    fn with(&self, state: M::State) -> Self {
        let (model, scenario) = (self.model.clone(), self.scenario.clone());
        Self { model, scenario, state, client: self.client.clone() }
    }

    fn observe(&mut self, update: Update) {
        self.model.observe(&mut self.state, update);
    }

    fn workload(&self, name: &GangId) -> Option<usize> {
        self.scenario.gangs.iter().position(|gang| gang.name == *name)
    }

    fn index_of(&self, pod: &Pod) -> Option<PodIndex> {
        let workload = self.workload(pod.gang()?)?;
        let role =
            self.scenario.gangs[workload].members.iter().position(|it| it.role == pod.role)?;
        Some(PodIndex { workload, role, index: pod.index? })
    }

    /// A victim releases its quota and is queued again in one step, so both wait here for the pod
    /// that replaces it.
    fn see_workload(&mut self, pod: &Pod) {
        let is_waiting = pod.node.is_none() && !pod.terminating;
        let workload = pod.gang().filter(|_| is_waiting).and_then(|gang| self.workload(gang));
        let Some(workload) = workload else { return };
        let whole = PodIndex::whole(workload);
        if self.client.remember(whole, pod) {
            match <[_; 1]>::try_from(self.model.submissions(&self.state, workload)) {
                Ok([only]) => self.state = only,
                Err(_) => self.client.arriving.push(workload),
            }
        } else if self.model.leaving(&self.state).contains(&whole) {
            self.observe(Update::Gone(whole));
        }
    }

    fn see_pod(&mut self, pod: &Pod) {
        let Some(index) = self.index_of(pod) else { return };
        if self.client.remember(index, pod) {
            self.observe(Update::Created(index));
        }
        if pod.terminating && pod.node.is_some() {
            self.observe(Update::Terminating(index));
        }
    }

    fn forget_pod(&mut self, pod: &PodRef) {
        if let Some(at) = self.client.pods.iter().position(|(_, known)| known == pod) {
            let (index, _) = self.client.pods.remove(at);
            self.observe(Update::Gone(index));
        }
    }

    fn see_group(&mut self, group: &Group) {
        let Some(workload) = self.workload(&group.name) else { return };
        if self.client.withdrawn.remove(&workload) {
            self.observe(Update::Resubmitted(workload));
        } else if self.client.arriving.contains(&workload)
            || self.model.has_workload(&self.state, workload)
        {
            return;
        } else {
            self.client.arriving.push(workload);
        }
        if group.awaits_admission {
            self.client.awaiting_admission.push(workload);
        }
    }

    fn forget_group(&mut self, name: &GangId) {
        let Some(workload) = self.workload(name) else { return };
        self.client.withdrawn.insert(workload);
        self.client.awaiting_admission.retain(|other| *other != workload);
        self.observe(Update::Withdrawn(workload));
    }

    fn arrivals(&self, workload: usize) -> Vec<Decision<M>> {
        let arrived = |state| {
            let mut next = self.with(state);
            next.client.arriving.remove(0);
            (next, Vec::new())
        };
        self.model.submissions(&self.state, workload).into_iter().map(arrived).collect()
    }

    fn set_timer(&self) -> Decision<M> {
        let mut next = self.clone();
        next.client.requeue = RequeueTimer::Running;
        let timer = Timer::Backoff("requeueing".into());
        (next, vec![Action::SetTimer { timer, after_ms: REQUEUE_MS.into() }])
    }

    fn race(&self) -> Option<Decision<M>> {
        let may_race = self.client.requeue == RequeueTimer::Fired && !self.client.has_raced;
        (may_race && self.model.has_parked(&self.state)).then(|| {
            let mut next = self.clone();
            (next.client.requeue, next.client.has_raced) = (RequeueTimer::Unset, true);
            self.model.unpark(&mut next.state);
            (next, Vec::new())
        })
    }

    fn commit(&self, CycleOutcome { writes, after }: CycleOutcome<M::State>) -> Decision<M> {
        let mut next = self.with(after);
        let actions = next.client.send(&writes, &self.scenario, M::GRANULARITY);
        if !self.model.awaits_requeue(&next.state) {
            next.client.requeue = RequeueTimer::Unset;
        }
        (next, actions)
    }
}

impl Client {
    /// Returns whether no pod was known at this position.
    fn remember(&mut self, index: PodIndex, pod: &Pod) -> bool {
        let place = self.pods.binary_search_by_key(&index, |(known, _)| *known);
        match place {
            Ok(at) => self.pods[at].1 = pod.reference(),
            Err(at) => self.pods.insert(at, (index, pod.reference())),
        }
        place.is_err()
    }

    fn reference(&self, index: PodIndex) -> PodRef {
        let known = self.pods.iter().find(|(known, _)| *known == index);
        known.expect("a cycle writes only to pods that it was told of").1.clone()
    }

    /// Enqueueings, then the binds of each workload, then the evictions for each claimant.
    fn send(
        &mut self,
        writes: &[Write],
        scenario: &Scenario,
        granularity: Granularity,
    ) -> Vec<Action> {
        let name = |workload: usize| scenario.gangs[workload].name.clone();
        let mut binds = Vec::<(usize, Vec<Place>)>::new();
        let mut evictions = BTreeMap::<_, Vec<_>>::new();
        for write in writes {
            match *write {
                Write::Enqueue(_) => {}
                Write::Bind(pod, node) => {
                    let node = scenario.nodes[node].name.clone();
                    let place = Place { pod: self.reference(pod), node };
                    match binds.iter_mut().find(|(workload, _)| *workload == pod.workload) {
                        Some((_, places)) => places.push(place),
                        None => binds.push((pod.workload, vec![place])),
                    }
                }
                Write::Evict(pod, claimant) => {
                    // Claimants of pods go by position, and those of whole workloads by name.
                    let position = claimant.filter(|_| granularity == Granularity::Pods);
                    let victims = evictions.entry((position, claimant.map(name))).or_default();
                    victims.push(self.reference(pod));
                }
            }
        }
        let is_enqueued = |workload: &mut usize| writes.contains(&Write::Enqueue(*workload));
        let admit = |it| Action::Send { write: quiesce_api::Write::Admit { gang: name(it) } };
        let admissions = self.awaiting_admission.extract_if(.., is_enqueued).map(admit);
        let binds = binds.into_iter().map(|(_, places)| Action::Bind { places });
        let evictions =
            evictions.into_iter().map(|((_, claimant), pods)| Action::Evict { pods, claimant });
        let actions: Vec<_> = admissions.chain(binds).chain(evictions).collect();
        self.unanswered = actions.iter().map(|action| action.writes().len()).sum();
        actions
    }
}

impl<M: Model> Clone for ModelSubject<M> {
    fn clone(&self) -> Self {
        self.with(self.state.clone())
    }
}

impl<M: Model> Hash for ModelSubject<M> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.state, &self.client).hash(hasher);
    }
}
