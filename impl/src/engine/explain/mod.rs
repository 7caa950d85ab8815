//! Status: who runs, who waits and why. These queries change nothing, and are meant for an engine
//! that has been polled.

mod blocker;
mod cause;
#[cfg(feature = "cluster")]
mod detached;
mod diagnose;
mod headroom;
mod pools;
mod protection;
mod queues;
mod report;
#[cfg(test)]
mod tests;
mod view;
mod waits;
mod what_if;

use std::collections::BTreeMap;
use std::fmt;

use quiesce_api::{GangId, PodRef, QueueName};
use serde::Serialize;

pub use self::blocker::Blocker;
pub use self::cause::{Cause, Explanation, Holder, Obstacle, QueueProblem};
#[cfg(feature = "cluster")]
pub use self::detached::Explanations;
pub use self::queues::{QueueStatus, QueueTree};
use self::report::Report;
use self::view::View;
use super::Engine;

/// How a gang is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GangStatus {
    /// Its name.
    pub gang: GangId,
    /// Its queue, once its declaration is known.
    pub queue: Option<QueueName>,
    /// How many members must start together.
    pub min: usize,
    /// How many members are bound, or being bound, and stay.
    pub running: usize,
    /// How many members have succeeded.
    pub succeeded: usize,
    /// The members that wait to be bound, whether or not room is held for them.
    pub pending: Vec<PodRef>,
    /// Why it waits, if it does.
    pub explanation: Option<Explanation>,
    /// An autoscaler should add nodes for it.
    pub wants_nodes: bool,
    /// Those of `pending` that wait for something else than `explanation` says, such as the members
    /// that its queue's limit could not hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deferred: Vec<Deferred>,
}

/// Pending members that have an explanation of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Deferred {
    /// The members.
    pub pods: Vec<PodRef>,
    /// Why they wait.
    pub explanation: Explanation,
}

impl GangStatus {
    /// Each pending member, and why it waits.
    pub fn waiting(&self) -> impl Iterator<Item = (&PodRef, &Explanation)> {
        let deferred = self.deferred.iter();
        let own: BTreeMap<_, _> = deferred
            .flat_map(|part| part.pods.iter().map(|pod| (&pod.uid, &part.explanation)))
            .collect();
        self.pending.iter().filter_map(move |pod| {
            Some((pod, own.get(&pod.uid).copied().or(self.explanation.as_ref())?))
        })
    }
}

impl Engine {
    /// Every gang, in order of name.
    pub fn gangs(&self) -> Vec<GangStatus> {
        let mut report = Report::of(self);
        let ids = self.cache.gangs_where(|_| true).into_keys();
        ids.map(|id| self.status(id, report.explain(id))).collect()
    }

    /// One gang, if it is known. Its cause depends on the gangs ahead of it, so this costs about as
    /// much as [`Engine::gangs`].
    pub fn gang(&self, id: &GangId) -> Option<GangStatus> {
        self.cache.gangs().contains_key(id).then(|| self.status(id, Report::of(self).explain(id)))
    }

    /// Why a gang waits; nothing if it does not, or is not known.
    pub fn explain(&self, id: &GangId) -> Option<Explanation> {
        self.gang(id)?.explanation
    }

    /// The gangs that a `namespace/name` stands for: the gang of that name, else that of the pod,
    /// else those of the owner.
    pub fn find(&self, name: &str) -> Vec<GangId> {
        let name = GangId::new(name);
        let (namespace, name) = (name.namespace(), name.name());
        let exact = GangId::within(namespace, name);
        let pods = self.cache.pods().values().map(|info| &info.pod);
        let mut named = pods.filter(|pod| pod.name.as_str() == exact.as_str());
        let known = self.cache.gangs().get_key_value(&exact).map(|(id, _)| id);
        if let Some(id) = known.or_else(|| named.find_map(|pod| pod.gang())) {
            return vec![id.clone()];
        }
        let owned =
            |id: &&GangId| id.namespace() == namespace && id.name().split(':').nth(1) == Some(name);
        self.cache.gangs_where(|_| true).into_keys().filter(owned).cloned().collect()
    }

    /// The queue tree, and after it the queues that are orphaned.
    pub fn queues(&self) -> QueueTree {
        self.view().queue_tree()
    }

    fn view(&self) -> View<'_> {
        let Self { settings, cache, queues, placement, hold, .. } = self;
        View { settings, cache, queues, placement, hold }
    }

    fn status(&self, id: &GangId, why: Option<(Explanation, Vec<Deferred>)>) -> GangStatus {
        let gang = self.cache.gang(id);
        let unbound =
            gang.classes.iter().flat_map(|class| class.claimed.iter().chain(&class.pending));
        let (explanation, deferred) = why.unzip();
        GangStatus {
            gang: id.clone(),
            queue: gang.queue().cloned(),
            min: gang.min(),
            running: gang.bound(),
            succeeded: gang.succeeded(),
            pending: unbound.map(|member| self.cache.pod(&member.uid).pod.reference()).collect(),
            wants_nodes: explanation.as_ref().is_some_and(|it| it.cause.wants_nodes()),
            explanation,
            deferred: deferred.unwrap_or_default(),
        }
    }
}

impl fmt::Display for GangStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { gang, min, running, succeeded, .. } = self;
        let queue =
            self.queue.as_ref().map(|queue| format!(" in queue {queue}")).unwrap_or_default();
        let pending = self.pending.len();
        write!(f, "{gang}{queue}: {running} running, {pending} pending, {succeeded} succeeded")?;
        write!(f, ", minimum {min}")?;
        if let Some(explanation) = &self.explanation {
            write!(f, "\n{explanation}")?;
        }
        for Deferred { pods, explanation } in &self.deferred {
            write!(f, "\nFor {} of its pods: {explanation}", pods.len())?;
        }
        Ok(())
    }
}
