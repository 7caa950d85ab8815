//! Plays a scenario on a stage. The scheduler comes to rest before each change, so it never acts
//! on a view that the record has already left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use quiesce_api::{
    Constraints, GangId, Group, Labels, Membership, Node, NodeName, Phase, Pod, PodName, Selector,
    Topology,
};
use quiesce_model::scenario::{Arrival, Change, GangKind, GangSpec, Member, Replacement};
use quiesce_model::{Scenario, Step};

use super::{Error, Job, Profile, Stage};
use crate::Trace;

/// In a loop, each gang exits this much more slowly than the one before it.
const EXIT_STEP: Duration = Duration::from_millis(1250);

pub(super) struct Player<'a> {
    scenario: &'a Scenario,
    trace: &'a Trace,
    /// Each gang submitted so far, and in which second.
    submitted: Vec<(u64, &'a GangId)>,
}

impl<'a> Player<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { scenario: &trace.scenario, trace, submitted: Vec::new() }
    }

    /// Creates what is there from the start, and returns the changes that follow.
    pub async fn begin(&mut self, stage: &mut Stage) -> Result<Vec<Change>, Error> {
        let scenario = self.scenario;
        if let Some(policy) = self.trace.cluster.as_ref().and_then(|it| it.kueue_preemption.clone())
        {
            stage.preemption = policy.into();
        }
        for node in scenario.nodes.iter().filter(|node| !node.absent) {
            stage.put_node(&self.node(&node.name, false)?).await?;
        }
        for queue in &scenario.queues {
            stage.put_queue(queue).await?;
        }
        let scripted = scenario.scripted_gangs();
        let unscripted = scenario.gangs.iter().filter(|gang| !scripted.contains(&gang.name));
        let (first, late): (Vec<_>, Vec<_>) =
            unscripted.partition(|gang| gang.arrives == Arrival::AtStart);
        stage.lower_curtain().await?;
        for gang in first {
            self.submit(stage, gang).await?;
        }
        stage.raise_curtain().await?;
        let submit = |gang: &GangSpec| Change::Submit(gang.name.clone());
        let (mut changes, mut script) = (Vec::new(), scenario.script.iter().cloned());
        for step in &self.trace.order {
            match step {
                Step::Arrive(gang) => {
                    changes.extend(scenario.gangs.get(usize::from(*gang)).map(submit))
                }
                Step::Play => changes.extend(script.next()),
                _ => {}
            }
        }
        let rest: Vec<_> =
            late.into_iter().map(submit).filter(|it| !changes.contains(it)).collect();
        Ok(changes.into_iter().chain(rest).chain(script).collect())
    }

    pub async fn play(&mut self, stage: &mut Stage, change: &Change) -> Result<(), Error> {
        match change {
            Change::Settle | Change::Rest => Ok(()),
            Change::Submit(gang) if stage.has_job(gang) => Ok(()),
            Change::Submit(gang) => self.submit(stage, self.gang(gang)?).await,
            Change::Delete(gang) if stage.has_job(gang) => stage.withdraw(gang).await,
            Change::Delete(_) => Ok(()),
            Change::Finish(gang) => {
                for pod in stage.record().pods().filter(|pod| pod.gang() == Some(gang)) {
                    stage.end_pod(pod, Phase::Succeeded).await?;
                }
                Ok(())
            }
            Change::Grow(gang) => stage.grow(gang).await,
            Change::SetMin { gang, min } => stage.set_min(gang, *min).await,
            Change::DeletePod(member) => match stage.member(member) {
                Some(pod) => stage.delete_pod(&pod.uid).await,
                None => Ok(()),
            },
            Change::SucceedPod(member) => end(stage, member, Phase::Succeeded).await,
            Change::FailPod(member) => end(stage, member, Phase::Failed).await,
            Change::DeleteNode(node) => stage.remove_node(node).await,
            Change::AddNode(node) => stage.put_node(&self.node(node, false)?).await,
            Change::Cordon(node) => stage.put_node(&self.node(node, true)?).await,
            Change::SetQueue(queue) => stage.put_queue(queue).await,
            Change::DeleteQueue(queue) => stage.remove_queue(queue).await,
            other => Err(Error::Missing(format!("way to play {other:?} on a cluster"))),
        }
    }

    async fn submit(&mut self, stage: &mut Stage, gang: &'a GangSpec) -> Result<(), Error> {
        // Creation times count seconds. Where names would order a tie wrongly, avoid the tie.
        let now = || UNIX_EPOCH.elapsed().unwrap_or_default();
        let began = now();
        if self.submitted.iter().any(|(at, other)| *at == began.as_secs() && **other > gang.name) {
            tokio::time::sleep(Duration::from_secs(began.as_secs() + 1) - began).await;
        }
        let mut job = match (stage.objects.profile, gang.kind) {
            // Volcano's controller gives the pods of one owner a PodGroup with a minimum of one.
            (Profile::Volcano, GangKind::Solo) => {
                job(&GangSpec { kind: GangKind::Group, min: Some(1), ..gang.clone() })
            }
            _ => job(gang),
        };
        job.exit = self.exit(&gang.name);
        if self.submitted.iter().any(|(_, other)| **other == gang.name) {
            let ours = job.pods.iter_mut().filter(|pod| pod.gang().is_some());
            ours.for_each(|pod| pod.node = None);
        }
        stage.submit(job).await?;
        self.submitted.push((now().as_secs(), &gang.name));
        Ok(())
    }

    /// What the trace says, or else what makes victims exit in the order of its loop.
    fn exit(&self, gang: &GangId) -> Duration {
        if let Some(ms) = self.trace.cluster.as_ref().and_then(|it| it.exit_ms.get(gang)) {
            return Duration::from_millis((*ms).into());
        }
        let gangs = self.scenario.gangs.iter();
        let slots: Vec<_> = gangs.flat_map(|it| (0..it.size()).map(move |_| &it.name)).collect();
        let mut earlier = BTreeSet::new();
        for step in &self.trace.repeat {
            let Step::Exit(pod) = step else { continue };
            earlier.extend(slots.get(usize::from(pod.slot)).copied());
            if earlier.contains(gang) {
                return EXIT_STEP * earlier.len() as u32;
            }
        }
        Duration::ZERO
    }

    fn gang(&self, name: &GangId) -> Result<&'a GangSpec, Error> {
        let found = self.scenario.gangs.iter().find(|gang| gang.name == *name);
        found.ok_or_else(|| Error::Missing(format!("gang {name}")))
    }

    fn node(&self, name: &NodeName, cordoned: bool) -> Result<Node, Error> {
        let found = self.scenario.nodes.iter().find(|node| node.name == *name);
        let spec = found.ok_or_else(|| Error::Missing(format!("node {name}")))?;
        let (allocatable, labels) = (spec.allocatable.clone(), labels(&spec.labels));
        Ok(Node { name: name.clone(), allocatable, labels, cordoned, ..Node::default() })
    }
}

async fn end(stage: &mut Stage, member: &Member, phase: Phase) -> Result<(), Error> {
    let Some(pod) = stage.member(member) else { return Ok(()) };
    stage.end_pod(&pod, phase).await
}

fn labels(text: &BTreeMap<String, String>) -> Labels {
    text.iter().map(|(key, value)| (key.into(), value.into())).collect()
}

fn job(spec: &GangSpec) -> Job {
    let (gang, queue, min) = (spec.name.clone(), spec.queue(), spec.min());
    let roles = spec.members.iter().filter(|members| members.min > 0);
    let group = (spec.kind == GangKind::Group).then(|| Group {
        name: gang.clone(),
        queue: queue.clone(),
        priority: Some(spec.priority),
        min,
        role_min: roles.map(|members| (members.role.clone(), members.min)).collect(),
        min_resources: spec.min_resources.clone(),
        awaits_admission: spec.awaits_admission,
        ..Group::default()
    });
    let template = Pod {
        membership: match spec.kind {
            GangKind::Group => Membership::Group { gang },
            GangKind::Labelled => Membership::Labelled { gang, queue, min },
            GangKind::Solo => Membership::Solo { gang, queue },
            GangKind::Foreign => Membership::Foreign,
        },
        priority: spec.priority,
        never_evicts: spec.never_evicts,
        protected: spec.protected,
        topology: Topology {
            required: spec.required_topology.as_ref().map(Into::into),
            preferred: spec.preferred_topology.as_ref().map(Into::into),
        },
        ..Pod::default()
    };
    let mut pods = Vec::new();
    for alike in &spec.members {
        let dash = if alike.role.as_str().is_empty() { "" } else { "-" };
        let node_selector = Selector::having(&labels(&alike.node_selector));
        let constraints = Arc::new(Constraints { node_selector, ..Constraints::default() });
        pods.extend((0..alike.count).map(|index| Pod {
            name: PodName::new(format!("{}{dash}{}-{index}", spec.name, alike.role)),
            role: alike.role.clone(),
            index: Some(index),
            requests: alike.requests.clone(),
            node: alike.on.get(index as usize).cloned(),
            constraints: constraints.clone(),
            ..template.clone()
        }));
    }
    Job {
        recreates: spec.replaces != Replacement::Never,
        namesakes: spec.namesakes,
        later: spec.later as usize,
        ..Job::new(spec.name.clone(), group, pods)
    }
}
