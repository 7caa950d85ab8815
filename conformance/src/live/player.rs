//! Plays a scenario on a test bed. The scheduler comes to rest before each change, so it never acts
//! on a view that the record has already left behind.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use quiesce_api::{GangId, Node, NodeName, Phase, Queue};
use quiesce_model::scenario::{Arrival, Change, GangKind, GangSpec, Member};
use quiesce_model::{Scenario, Step};

use super::controllers::event_order::EventOrder;
use super::job::labels;
use super::kueue::topology;
use super::{Error, Job, TestBed};
use crate::trace::Trace;

pub(super) struct Player<'a> {
    scenario: &'a Scenario,
    trace: &'a Trace,
    event_order: EventOrder,
    /// Each gang submitted so far, and in which second.
    submitted: Vec<(u64, &'a GangId)>,
}

impl<'a> Player<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            scenario: &trace.scenario,
            trace,
            event_order: EventOrder::of(trace),
            submitted: Vec::new(),
        }
    }

    /// Creates what is there from the start.
    pub async fn begin(&mut self, bed: &mut TestBed) -> Result<(), Error> {
        let scenario = self.scenario;
        bed.kueue.levels = topology::levels(scenario);
        if let Some(policy) = self.trace.cluster.as_ref().and_then(|it| it.kueue_preemption.clone())
        {
            bed.kueue.preemption = policy.into();
        }
        bed.impose_order(self.event_order.clone());
        for node in scenario.nodes.iter().filter(|node| !node.absent) {
            bed.put_node(&self.node(&node.name, false)?).await?;
        }
        if let Some(staging) = &self.trace.cluster {
            bed.objects.gang_annotations.get_or_init(|| staging.gang_annotations.clone());
            bed.put_namespace_limits(scenario, staging).await?;
            bed.objects.queue_annotations = Arc::new(staging.queue_annotations.clone());
            bed.objects.queue_specs = Arc::new(staging.queue_specs.clone());
            bed.kueue.uid_order.clone_from(&staging.uid_order);
            bed.kueue.flavors.clone_from(&staging.kueue_flavors);
            bed.kueue.jobs.clone_from(&staging.kueue_jobs);
        }
        bed.put_topology(topology::levels(scenario).unwrap_or_default()).await?;
        // Volcano, for one, breaks ties by a queue's age in seconds, and then by its random UID.
        let is_aged = bed.objects.profile.queue.is_some() && self.trace.cluster.is_some();
        let must_age =
            |queue: &Queue| is_aged && scenario.gangs.iter().any(|gang| gang.queue() == queue.name);
        for queues in scenario.queues.split_inclusive(must_age) {
            bed.put_queues(queues).await?;
            if queues.last().is_some_and(must_age) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        let first = self.unscripted(Arrival::AtStart);
        if bed.objects.profile.is_kueue {
            self.admit_running_gangs(bed, &first).await?;
        } else if !bed.objects.profile.start_barrier {
            self.place_running_gangs(bed, &first).await?;
        }
        bed.close_start_barrier().await?;
        for gang in first {
            match bed.has_job(&gang.name) {
                true => bed.grow_but_for(&gang.name, gang.later as usize).await?,
                false => self.submit(bed, gang, gang.later).await?,
            }
        }
        bed.open_start_barrier().await
    }

    /// The changes that follow, in rounds: the scheduler comes to rest after each round. Gangs
    /// share one if the trace's order has them arrive with no decision between.
    pub fn rounds(&self) -> Vec<Vec<Change>> {
        let submit = |gang: &GangSpec| Change::Submit(gang.name.clone());
        let (mut rounds, mut script) = (vec![Vec::new()], self.scenario.script.iter().cloned());
        for step in &self.trace.order {
            match (step, rounds.last_mut()) {
                (Step::Arrive(gang), Some(round)) => {
                    round.extend(self.scenario.gangs.get(usize::from(*gang)).map(submit));
                }
                (Step::Play, _) => rounds.extend([script.by_ref().take(1).collect(), Vec::new()]),
                (Step::Decide(_), _) => rounds.push(Vec::new()),
                _ => {}
            }
        }
        let ordered = rounds.concat();
        let late = self.unscripted(Arrival::AnyTime).into_iter().map(submit);
        rounds.extend(late.filter(|it| !ordered.contains(it)).chain(script).map(|it| vec![it]));
        rounds.retain(|round| !matches!(round[..], [] | [Change::Settle]));
        rounds
    }

    fn unscripted(&self, arrives: Arrival) -> Vec<&'a GangSpec> {
        let scripted = self.scenario.scripted_gangs();
        let gangs = self.scenario.gangs.iter().filter(|gang| gang.arrives == arrives);
        gangs.filter(|gang| !scripted.contains(&gang.name)).collect()
    }

    /// Creates the pods that a trace starts with on nodes before any other, or the scheduler could
    /// rightly give their room away.
    async fn place_running_gangs(
        &mut self,
        bed: &mut TestBed,
        gangs: &[&'a GangSpec],
    ) -> Result<(), Error> {
        for gang in gangs {
            let last_placed = Job::of(gang).pods.iter().rev().position(|pod| pod.node.is_some());
            if let Some(after) = last_placed {
                self.submit(bed, gang, gang.later.max(after as u32)).await?;
            }
        }
        Ok(())
    }

    /// Under Kueue only what Kueue admits can run. So the members that a trace starts with on
    /// nodes come first, gang by gang, while all other nodes are cordoned.
    async fn admit_running_gangs(
        &mut self,
        bed: &mut TestBed,
        gangs: &[&'a GangSpec],
    ) -> Result<(), Error> {
        let nodes_of = |gang: &'a GangSpec| gang.members.iter().flat_map(|members| &members.on);
        let mut placed = gangs.to_vec();
        placed.retain(|gang| nodes_of(gang).next().is_some());
        let mut cordoned = BTreeSet::new();
        for gang in placed.iter().copied().map(Some).chain([None]) {
            let mut others = BTreeSet::new();
            if let Some(gang) = gang.filter(|gang| gang.kind != GangKind::Foreign) {
                others.extend(bed.record().nodes.into_keys());
                others.retain(|node| nodes_of(gang).all(|own| own != node));
            }
            if others != cordoned {
                for node in others.symmetric_difference(&cordoned) {
                    bed.put_node(&self.node(node, others.contains(node))?).await?;
                }
                bed.rest().await?;
                cordoned = others;
            }
            if let Some(gang) = gang {
                self.submit(bed, gang, gang.size() - nodes_of(gang).count() as u32).await?;
                bed.rest().await?;
            }
        }
        let record = bed.record();
        let is_in_place = |gang: &&'a GangSpec| {
            let members = record.pods().filter(|pod| pod.gang() == Some(&gang.name));
            let mut found: Vec<_> = members.filter_map(|pod| pod.node.as_ref()).collect();
            let mut wanted: Vec<_> = nodes_of(gang).collect();
            found.sort();
            wanted.sort();
            gang.kind == GangKind::Foreign || found == wanted
        };
        match record.evictions().count() == 0 && placed.iter().all(is_in_place) {
            true => Ok(()),
            false => Err(Error::Unsupported("running pods that Kueue does not admit in place")),
        }
    }

    pub async fn play(&mut self, bed: &mut TestBed, change: &Change) -> Result<(), Error> {
        match change {
            Change::Settle | Change::Rest => Ok(()),
            Change::Submit(gang) if bed.has_job(gang) => Ok(()),
            Change::Submit(gang) => {
                let gang = self.gang(gang)?;
                self.submit(bed, gang, gang.later).await
            }
            Change::Delete(gang) if bed.has_job(gang) => bed.withdraw(gang).await,
            Change::Delete(_) => Ok(()),
            Change::Finish(gang) => {
                for pod in bed.record().pods().filter(|pod| pod.gang() == Some(gang)) {
                    bed.end_pod(pod, Phase::Succeeded).await?;
                }
                Ok(())
            }
            Change::Grow(gang) => bed.grow_but_for(gang, 0).await,
            Change::SetMin { gang, min } => bed.set_min(gang, *min).await,
            Change::DeletePod(member) => match bed.member(member) {
                Some(pod) => bed.delete_pod(&pod.uid).await,
                None => Ok(()),
            },
            Change::SucceedPod(member) => end(bed, member, Phase::Succeeded).await,
            Change::FailPod(member) => end(bed, member, Phase::Failed).await,
            Change::DeleteNode(node) => bed.remove_node(node).await,
            Change::AddNode(node) => bed.put_node(&self.node(node, false)?).await,
            Change::Cordon(node) => bed.put_node(&self.node(node, true)?).await,
            Change::SetQueue(queue) => bed.put_queue(queue).await,
            Change::DeleteQueue(queue) => bed.remove_queue(queue).await,
            other => Err(Error::Missing(format!("way to play {other:?} on a cluster"))),
        }
    }

    /// Submits a gang without its last `later` members.
    async fn submit(
        &mut self,
        bed: &mut TestBed,
        gang: &'a GangSpec,
        later: u32,
    ) -> Result<(), Error> {
        // Creation times count seconds. Where names would order a tie wrongly, avoid the tie.
        let now = || UNIX_EPOCH.elapsed().unwrap_or_default();
        let began = now();
        if self.submitted.iter().any(|(at, other)| *at == began.as_secs() && **other > gang.name) {
            tokio::time::sleep(Duration::from_secs(began.as_secs() + 1) - began).await;
        }
        let mut job = match gang.kind {
            // Such a scheduler's controller gives the pods of one owner a group with a minimum of one.
            GangKind::Solo if bed.objects.profile.needs_groups() => {
                Job::of(&GangSpec { kind: GangKind::Group, min: Some(1), ..gang.clone() })
            }
            _ => Job::of(gang),
        };
        let exit_ms = self.trace.cluster.as_ref().and_then(|it| it.exit_ms.get(&gang.name));
        job.exit = Duration::from_millis(exit_ms.copied().unwrap_or(0).into());
        let gap_ms = self.trace.cluster.as_ref().and_then(|it| it.gap_ms.get(&gang.name));
        job.gap = Duration::from_millis(gap_ms.copied().unwrap_or(0).into());
        job.later = later as usize;
        self.event_order.apply_to(&mut job);
        let is_again = self.submitted.iter().any(|(_, other)| **other == gang.name);
        if is_again || bed.objects.profile.is_kueue {
            for pod in job.pods.iter_mut().filter(|pod| pod.gang().is_some()) {
                pod.node = None;
            }
        }
        bed.submit(job).await?;
        self.submitted.push((now().as_secs(), &gang.name));
        Ok(())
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

async fn end(bed: &mut TestBed, member: &Member, phase: Phase) -> Result<(), Error> {
    let Some(pod) = bed.member(member) else { return Ok(()) };
    bed.end_pod(&pod, phase).await
}
