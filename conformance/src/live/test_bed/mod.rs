//! A corner of a cluster in which a scheduler is given work and watched.

mod jobs;
mod kueue;
mod namespace_limits;
mod owned;
mod probe;
mod start_barrier;
mod uid_order;

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::discovery::Scope;
use quiesce_api::{Key, Node, NodeName, Object, Queue, QueueName};
use tokio::task::JoinSet;

use super::api::{Address, Grace, Kind};
use super::controllers::event_order::{self, EventOrder};
use super::controllers::state::{Shared, State};
use super::controllers::{heartbeat, job, kubelet, pod_watch, restart, suspension};
use super::kueue::Settings as KueueSettings;
use super::objects::{Objects, add_removals};
use super::profile::Definition;
use super::{Error, Profile, Record};
use crate::trace::ClusterEvent;

/// How many probes in a row must be bound with nothing else happening. The first shows that the
/// scheduler has seen everything, and the second that what it then decided has been written.
const QUIET_PROBES: u32 = 2;

/// Fake nodes, a scheduler's own objects, a kubelet and a job controller.
///
/// On the cluster, names get a prefix of the test bed's own; its pods fit only its nodes, and its
/// nodes take only its pods. [`TestBed::close`] removes it all.
pub struct TestBed {
    client: Client,
    pub(super) objects: Objects,
    /// In order of creation.
    created: Vec<Address>,
    probes: u32,
    pub(super) kueue: KueueSettings,
    pub(super) shared: Shared,
    tasks: JoinSet<()>,
    patience: Duration,
}

impl TestBed {
    /// Starts to play kubelet and job controller. Nothing is created yet.
    pub async fn open(client: Client, profile: Profile) -> Result<Self, Error> {
        let objects = Objects::new(with_served_kinds(&client, profile.definition()).await?);
        let shared = Shared::new(State::new());
        let mut tasks = JoinSet::new();
        tasks.spawn(kubelet::play_kubelet(client.clone(), objects.selector()));
        tasks.spawn(pod_watch::watch_pods(client.clone(), objects.clone(), shared.clone()));
        tasks.spawn(job::create_pods(client.clone(), objects.clone(), shared.clone()));
        tasks.spawn(heartbeat::send(client.clone(), objects.selector()));
        if objects.profile.admits() {
            tasks.spawn(job::watch_groups(client.clone(), objects.clone(), shared.clone()));
            tasks.spawn(restart::restart_jobs(client.clone(), objects.clone(), shared.clone()));
        }
        if objects.profile.is_kueue {
            tasks.spawn(suspension::watch_jobs(client.clone(), objects.clone(), shared.clone()));
            tasks.spawn(suspension::follow_suspension(
                client.clone(),
                objects.clone(),
                shared.clone(),
            ));
        }
        let patience = Duration::from_secs(90);
        Ok(Self {
            client,
            objects,
            created: Vec::new(),
            probes: 0,
            kueue: KueueSettings::default(),
            shared,
            tasks,
            patience,
        })
    }

    /// Imposes an order of exits and replacements for as long as the test bed is open.
    pub(super) fn impose_order(&mut self, order: EventOrder) {
        let (client, objects) = (self.client.clone(), self.objects.clone());
        self.tasks.spawn(event_order::impose(client, objects, self.shared.clone(), order));
    }

    /// Sets how long to wait for anything before giving up. It starts at 90 seconds.
    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
    }

    /// What a node, queue or namespace of the test bed is called on the cluster.
    pub fn cluster_name(&self, name: &str) -> String {
        self.objects.prefixed(name)
    }

    /// What has happened so far.
    pub fn record(&self) -> Record {
        self.shared.borrow().record.clone()
    }

    /// Creates or changes a node.
    pub async fn put_node(&mut self, node: &Node) -> Result<(), Error> {
        self.record_change(Object::Node(Arc::new(node.clone())));
        self.write_node(&node.name, self.objects.node(node)?).await?;
        self.put_quotas().await
    }

    /// Deletes a node and, as the pod garbage collector does, its pods.
    pub async fn remove_node(&mut self, name: &NodeName) -> Result<(), Error> {
        self.remove(&self.objects.global(Kind::NODE, name.as_str())).await?;
        self.shared.send_modify(|state| state.record.gone(Key::Node(name.clone())));
        self.put_quotas().await?;
        self.delete_pods(Grace::None, |pod| pod.node.as_ref() == Some(name)).await
    }

    /// Creates or changes a queue.
    pub async fn put_queue(&mut self, queue: &Queue) -> Result<(), Error> {
        self.put_queues(std::slice::from_ref(queue)).await
    }

    /// Under Kueue, whether a queue is a cohort depends on the others, so they are written
    /// together.
    pub(super) async fn put_queues(&mut self, queues: &[Queue]) -> Result<(), Error> {
        for queue in queues {
            let before = self.shared.borrow().record.queues.get(&queue.name).cloned();
            self.record_change(Object::Queue(Arc::new(queue.clone())));
            let Some((address, mut body)) = self.objects.queue(queue)? else { continue };
            if let Some((_, before)) = before.map_or(Ok(None), |it| self.objects.queue(&it))? {
                add_removals(&mut body, &before);
            }
            self.put_with_status(&address, body).await?;
        }
        self.put_quotas().await
    }

    /// Deletes a queue.
    pub(super) async fn remove_queue(&mut self, name: &QueueName) -> Result<(), Error> {
        self.shared.send_modify(|state| state.record.gone(Key::Queue(name.clone())));
        let Some(address) = self.objects.queue_address(name) else { return Ok(()) };
        self.remove(&address).await
    }

    /// Creates the profile's object for the levels of a topology, if gangs ask for any.
    pub(super) async fn put_topology(&mut self, levels: Vec<String>) -> Result<(), Error> {
        if levels.is_empty() {
            return Ok(());
        }
        let Some((address, body)) = self.objects.topology(levels)? else { return Ok(()) };
        self.put(&address, body).await
    }

    /// Waits until the record shows something.
    pub async fn until(&self, shown: impl Fn(&Record) -> bool) -> Result<(), Error> {
        self.wait("the scheduler did not do what was waited for", |state| shown(&state.record))
            .await
    }

    /// Waits until the scheduler has seen everything and does nothing more. It may still act on a
    /// timer of its own.
    pub async fn rest(&mut self) -> Result<(), Error> {
        let (patience, mut quiet) = (self.patience, 0);
        let deadline = tokio::time::Instant::now() + patience;
        while quiet < QUIET_PROBES {
            if tokio::time::Instant::now() > deadline {
                let what = "the scheduler did not come to rest".to_owned();
                return Err(Error::Timeout { what, patience });
            }
            self.wait("pods kept starting or leaving", State::is_idle).await?;
            let before = self.shared.borrow().record.entries().len();
            tokio::time::sleep(Duration::from_millis(self.objects.profile.probe_gap_ms.into()))
                .await;
            self.probe().await?;
            let unchanged = self.shared.borrow().record.entries().len() == before;
            quiet = if unchanged { quiet + 1 } else { 0 };
        }
        self.shared.send_modify(|state| state.record.push(ClusterEvent::Settled));
        Ok(())
    }

    fn record_change(&self, object: Object) {
        self.shared.send_modify(|state| state.record.seen(object, ClusterEvent::Change));
    }

    pub(super) async fn wait(
        &self,
        what: &str,
        done: impl Fn(&State) -> bool,
    ) -> Result<(), Error> {
        let mut changes = self.shared.subscribe();
        let over = async { changes.wait_for(|s| s.failure.is_some() || done(s)).await.is_ok() };
        if tokio::time::timeout(self.patience, over).await.is_err() {
            return Err(Error::Timeout { what: what.to_owned(), patience: self.patience });
        }
        let mut failure = None;
        self.shared.send_if_modified(|state| {
            failure = state.failure.take();
            false
        });
        failure.map_or(Ok(()), Err)
    }
}

/// Looks up the kinds of a profile's objects.
async fn with_served_kinds(client: &Client, mut profile: Definition) -> Result<Definition, Error> {
    let templates = [
        ("queue", &mut profile.queue, Scope::Cluster),
        ("group", &mut profile.group, Scope::Namespaced),
        ("topology", &mut profile.topology, Scope::Cluster),
    ];
    for (name, template, wanted) in templates {
        let Some(kind) = template.as_mut().map(|template| &mut template.kind) else { continue };
        let fault = match kind.discover(client).await? {
            Some((served, scope)) if scope == wanted => {
                *kind = served;
                continue;
            }
            Some((_, Scope::Namespaced)) => "which must not be namespaced",
            Some((_, Scope::Cluster)) => "which must be namespaced",
            None => "which the cluster does not serve: install its CRD",
        };
        return Err(Error::Template(format!("`{name}` is a {kind}, {fault}")));
    }
    Ok(profile)
}
