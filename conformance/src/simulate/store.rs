//! The simulated API server: the objects of the jobs that exist, and the events that report them.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{
    Event, GangId, Group, Key, Kind, Membership, NodeName, Object, Place, Pod, PodName, PodRef,
    QueueName, Timestamp, Uid,
};

use super::jobs::Job;
use super::{Cluster, Millis};

pub(super) fn timestamp(moment: Millis) -> Timestamp {
    Timestamp((moment / 1000) as i64)
}

/// A job's objects.
pub(super) struct Gang {
    pub group: Arc<Group>,
    pub pods: Vec<Arc<Pod>>,
}

pub(super) struct Store<'a> {
    pub cluster: &'a Cluster,
    /// By position in the trace.
    pub gangs: BTreeMap<usize, Gang>,
    /// Each pod's job, and its position in that.
    owners: BTreeMap<Uid, (usize, usize)>,
    last_uid: u64,
    /// The GPUs that bound pods take, terminating ones included.
    pub on_node: BTreeMap<NodeName, u64>,
    pub in_queue: BTreeMap<QueueName, u64>,
    /// What the scheduler has yet to be told.
    pub pending_events: Vec<Event>,
}

impl<'a> Store<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let mut store = Self {
            cluster,
            gangs: BTreeMap::new(),
            owners: BTreeMap::new(),
            last_uid: 0,
            on_node: BTreeMap::new(),
            in_queue: BTreeMap::new(),
            pending_events: Vec::new(),
        };
        store.pending_events = Kind::REQUIRED.map(|kind| store.list(kind)).into();
        store
    }

    pub fn list(&self, kind: Kind) -> Event {
        let (cluster, gangs) = (self.cluster, self.gangs.values());
        let objects = match kind {
            Kind::Node => cluster.nodes.values().cloned().map(Object::Node).collect(),
            Kind::Queue => {
                cluster.queues.values().map(|q| Object::Queue(q.clone().into())).collect()
            }
            Kind::Group => gangs.map(|gang| Object::Group(gang.group.clone())).collect(),
            Kind::Pod => gangs.flat_map(|gang| &gang.pods).cloned().map(Object::Pod).collect(),
            _ => Vec::new(),
        };
        Event::Listed { kind, objects }
    }

    pub fn pod_count(&self) -> usize {
        self.owners.len()
    }

    pub fn job_of(&self, pod: &PodRef) -> Option<usize> {
        self.owners.get(&pod.uid).map(|(job, _)| *job)
    }

    pub fn size_of(&self, pod: &Pod) -> u64 {
        self.cluster.gpus_in(&pod.requests).unwrap_or_default()
    }

    fn uid(&mut self) -> Uid {
        self.last_uid += 1;
        Uid::new(self.last_uid.to_string())
    }

    /// Ages are in whole seconds and ties break by name, so names are in order of submission.
    pub fn create(&mut self, at: usize, job: &Job) {
        let group = Arc::new(Group {
            name: GangId::within("trace", &format!("job-{:07}", at + 1)),
            uid: self.uid(),
            created: timestamp(job.submitted),
            queue: job.queue.clone(),
            min: self.cluster.pods_of(job) as u32,
            ..Group::default()
        });
        self.pending_events.push(Event::Seen { object: Object::Group(group.clone()) });
        self.gangs.insert(at, Gang { group, pods: Vec::new() });
        self.renew_pods(at, job);
    }

    /// Replaces the job's pods, if it has any, by pending ones.
    pub fn renew_pods(&mut self, at: usize, job: &Job) {
        self.delete_pods(at);
        let (group, size) = (self.gangs[&at].group.clone(), self.cluster.pod_size);
        let (min_run_time, mut pods) = (self.cluster.min_run_time(&job.queue), Vec::new());
        for index in 0..group.min {
            let pod = Arc::new(Pod {
                name: PodName::new(format!("{}-{index}", group.name)),
                uid: self.uid(),
                created: group.created,
                membership: Membership::Group { gang: group.name.clone() },
                index: Some(index),
                priority: job.priority,
                min_run_time,
                requests: self.cluster.amount(size.min(job.gpus - u64::from(index) * size)),
                ..Pod::default()
            });
            self.owners.insert(pod.uid.clone(), (at, pods.len()));
            self.pending_events.push(Event::Seen { object: Object::Pod(pod.clone()) });
            pods.push(pod);
        }
        self.gangs.insert(at, Gang { group, pods });
    }

    pub fn delete(&mut self, at: usize) {
        self.delete_pods(at);
        if let Some(gang) = self.gangs.remove(&at) {
            self.pending_events.push(Event::Gone { key: Key::Group(gang.group.name.clone()) });
        }
    }

    fn delete_pods(&mut self, at: usize) {
        let Some(gang) = self.gangs.get_mut(&at) else { return };
        let queue = gang.group.queue.clone();
        for pod in std::mem::take(&mut gang.pods) {
            if let Some(node) = &pod.node {
                let gpus = self.size_of(&pod);
                *self.on_node.entry(node.clone()).or_default() -= gpus;
                *self.in_queue.entry(queue.clone()).or_default() -= gpus;
            }
            self.owners.remove(&pod.uid);
            self.pending_events.push(Event::Gone { key: Key::Pod(pod.reference()) });
        }
    }

    fn edit(&mut self, job: usize, member: usize, change: impl FnOnce(&mut Pod)) {
        if let Some(gang) = self.gangs.get_mut(&job) {
            change(Arc::make_mut(&mut gang.pods[member]));
            self.pending_events
                .push(Event::Seen { object: Object::Pod(gang.pods[member].clone()) });
        }
    }

    pub fn bind(&mut self, Place { pod, node }: &Place, now: Millis) {
        let Some(&(job, member)) = self.owners.get(&pod.uid) else { return };
        let gang = &self.gangs[&job];
        let gpus = self.size_of(&gang.pods[member]);
        *self.on_node.entry(node.clone()).or_default() += gpus;
        *self.in_queue.entry(gang.group.queue.clone()).or_default() += gpus;
        self.edit(job, member, |pod| {
            (pod.node, pod.started) = (Some(node.clone()), Some(timestamp(now)));
        });
    }

    fn edit_all(&mut self, job: usize, change: fn(&mut Pod)) {
        for member in 0..self.gangs[&job].pods.len() {
            self.edit(job, member, change);
        }
    }

    pub fn end_min_run_time(&mut self, job: usize) {
        self.edit_all(job, |pod| pod.min_run_time = 0);
    }

    /// A job that loses one pod ends them all.
    pub fn terminate(&mut self, job: usize) {
        self.edit_all(job, |pod| pod.terminating = true);
    }
}
