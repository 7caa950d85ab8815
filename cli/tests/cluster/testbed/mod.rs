//! `quiesce run` beside the controllers of a real cluster.
//!
//! kube-controller-manager is real, the kubelets are played, and Volcano's controllers are either.
//! All of them start and stop with the test, so no other test meets them.

mod kubelet;
mod object;
mod scheduler;
mod store;
mod volcano;
mod workload;
mod write;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::kubelet::Kubelet;
pub use self::object::{GROUP_NAME, Kind, NAMESPACE, Object, count, items, text};
pub use self::scheduler::Decision;
use self::scheduler::{GRACE, Scheduler};
pub use self::store::{Eviction, Store};
use self::volcano::Volcano;
pub use self::workload::{GPU, MIN_MEMBER, PRIORITIES, SCHEDULER, Workload, budget, node, queue};
pub use self::write::Write;
use crate::harness::{Cluster, Process, TIMEOUT, eventually};

/// How long no pod may move for the cluster to be at rest. It outlasts the timer of a release.
const QUIET: Duration = GRACE.saturating_mul(2);

type Observer = Box<dyn FnMut(&Store) + Send>;

/// Each value that a function of the store has had, and since when.
pub struct Samples<T>(Arc<Mutex<Vec<(Timestamp, T)>>>);

impl<T: Clone> Samples<T> {
    pub fn timeline(&self) -> Vec<(Timestamp, T)> {
        self.0.lock().unwrap().clone()
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        self.timeline().into_iter().map(|(_, value)| value)
    }
}

/// One test's cluster. It starts with Volcano's queues `root` and `default`.
pub struct TestCluster {
    client: Client,
    store: watch::Sender<Store>,
    observers: Arc<Mutex<Vec<Observer>>>,
    pub scheduler: Scheduler,
    volcano: Option<Volcano>,
    _controller_manager: Process,
    _tasks: JoinSet<()>,
    /// Last, so that the next test gets its turn only when everything above has stopped.
    pub cluster: Cluster,
}

impl TestCluster {
    /// Starts one whose nodes `n1`, `n2` and so on have these numbers of CPUs.
    pub async fn start(cpus: &[usize]) -> Self {
        let cluster = Cluster::take().await;
        let client = cluster.client_without_retries().await;
        let store = watch::Sender::new(Store::default());
        let observers = Arc::<Mutex<Vec<Observer>>>::default();
        let (mut tasks, mut kubelet) = (JoinSet::new(), Kubelet::default());
        tasks.spawn(follow(client.clone(), store.clone(), observers.clone()));
        tasks
            .spawn(write::reconcile(client.clone(), store.subscribe(), move |it| kubelet.plan(it)));
        let bed = Self {
            scheduler: Scheduler::start(&cluster),
            volcano: Some(Volcano::start(&cluster, &client, store.subscribe())),
            _controller_manager: cluster.kube_controller_manager(),
            _tasks: tasks,
            client,
            store,
            observers,
            cluster,
        };
        for (name, value) in PRIORITIES {
            let Kind(version, kind) = Kind::PRIORITY_CLASS;
            let metadata = json!({"name": name});
            let class =
                json!({"apiVersion": version, "kind": kind, "metadata": metadata, "value": value});
            bed.create(class).await;
        }
        for (index, cpus) in cpus.iter().enumerate() {
            bed.create(node(&format!("n{}", index + 1), *cpus)).await;
        }
        for name in ["root", "default"] {
            bed.add_queue(name, json!({})).await;
        }
        bed.scheduler.leads().await;
        bed
    }

    pub async fn try_send(&self, write: Write) -> kube::Result<Value> {
        write.send(&self.client).await
    }

    pub async fn send(&self, write: Write) -> Value {
        write.send(&self.client).await.unwrap_or_else(|error| panic!("{write:?}: {error}"))
    }

    pub async fn create(&self, manifest: Value) -> Object {
        Object(Arc::new(self.send(Write::create(manifest)).await))
    }

    /// Creates a workload, and waits until this many of its pods serve.
    pub async fn run(&self, manifest: Value, pods: usize) -> Object {
        let created = self.create(manifest).await;
        self.serves(created.name(), pods).await;
        created
    }

    /// Creates a queue, and waits until Volcano's controller has opened it.
    pub async fn add_queue(&self, name: &str, spec: Value) -> Object {
        let created = self.create(queue(name, spec)).await;
        let is_open = |queue: &Object| queue["status"]["state"] == "Open";
        self.until("a queue is open", |it| it.get(Kind::QUEUE, name).is_some_and(is_open)).await;
        created
    }

    /// Starts a rolling update of a Deployment or a StatefulSet.
    pub async fn roll(&self, workload: &Value) {
        let restarted = json!({"kubectl.kubernetes.io/restartedAt": Timestamp::now()});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": restarted}}}});
        self.send(Write::patch(workload, patch)).await;
    }

    /// Lets a pod's containers exit.
    pub async fn end(&self, pod: &Object, code: u64) {
        self.send(Self::ending(pod, code)).await;
    }

    /// The write that [`end`](Self::end) sends.
    pub fn ending(pod: &Object, code: u64) -> Write {
        Write::status(pod, kubelet::ended(pod, code))
    }

    /// Lets every serving pod of a workload succeed.
    pub async fn finish(&self, workload: &str) {
        for pod in self.serving(workload) {
            self.end(&pod, 0).await;
        }
    }

    pub async fn cordon(&self, node: &str, cordoned: bool) {
        let patch = json!({"spec": {"unschedulable": cordoned}});
        self.send(Write::patch(&Kind::NODE.manifest(node, json!({})), patch)).await;
    }

    /// Cordons a node and evicts its pods, as budgets allow, until it is empty.
    pub async fn drain(&self, node: &str) {
        self.cordon(node, true).await;
        eventually("the node is drained", async || self.evict_from(node).await.then_some(())).await;
    }

    /// One round of a drain. Tells whether the node is empty.
    pub async fn evict_from(&self, node: &str) -> bool {
        let is_there = |pod: &&Object| pod.node() == Some(node) && !pod.has_ended();
        let pods = self.read(|it| Vec::from_iter(it.all(Kind::POD).filter(is_there).cloned()));
        for pod in pods.iter().filter(|pod| !pod.is_terminating()) {
            let mut first = false;
            self.store.send_modify(|store| first = store.drained.insert(pod.uid().to_owned()));
            if first && self.try_send(Write::evict(pod)).await.is_err() {
                self.store.send_modify(|store| _ = store.drained.remove(pod.uid()));
            }
        }
        pods.is_empty()
    }

    /// Ends the scheduler with a signal, and waits until its successor leads.
    pub async fn restart_scheduler(&mut self, signal: &str) {
        self.scheduler.restart(&self.cluster, signal).await;
        self.scheduler.leads().await;
    }

    /// Stops Volcano's controllers, or starts them again.
    pub fn run_volcano(&mut self, runs: bool) {
        let start = || Volcano::start(&self.cluster, &self.client, self.store.subscribe());
        self.volcano = runs.then(start);
    }

    pub fn read<T>(&self, read: impl FnOnce(&Store) -> T) -> T {
        read(&self.store.borrow())
    }

    /// The pods of a workload that serve now.
    pub fn serving(&self, workload: &str) -> Vec<Object> {
        self.read(|store| store.pods(workload).filter(|pod| pod.is_serving()).cloned().collect())
    }

    /// Applies a function to the store now and after every change.
    pub fn sample<T: PartialEq + Send + 'static>(
        &self,
        measure: impl Fn(&Store) -> T + Send + 'static,
    ) -> Samples<T> {
        let samples = Arc::new(Mutex::new(vec![(Timestamp::now(), self.read(&measure))]));
        let shared = samples.clone();
        self.observers.lock().unwrap().push(Box::new(move |store| {
            let (value, mut samples) = (measure(store), shared.lock().unwrap());
            if samples.last().is_none_or(|(_, last)| *last != value) {
                samples.push((Timestamp::now(), value));
            }
        }));
        Samples(samples)
    }

    /// Waits until the store shows something.
    pub async fn until(&self, what: &str, shown: impl Fn(&Store) -> bool) {
        eventually(what, async || self.read(&shown).then_some(())).await;
    }

    pub async fn serves(&self, workload: &str, pods: usize) {
        let what = format!("{pods} pods of {workload} serve");
        self.until(&what, |store| store.serving(workload) == pods).await;
    }

    /// Waits until the scheduler has said of this many pods why they wait.
    pub async fn waits(&self, workload: &str, pods: usize) {
        let what = format!("{pods} pods of {workload} wait");
        self.until(&what, |store| store.waiting(workload) == pods).await;
    }

    /// Waits until a Job of either kind has completed.
    pub async fn completes(&self, job: &Object) {
        let is_done =
            |it: &Object| it.uid() == job.uid() && (it.phase() == "Completed" || it.is("Complete"));
        let shown = |it: &Store| it.all(Kind::JOB).chain(it.all(Kind::VOLCANO_JOB)).any(is_done);
        self.until(&format!("{} has completed", job.name()), shown).await;
    }

    /// Waits until no pod has moved for longer than `--grace`. Only time can show that nothing
    /// happens, so a slow machine may hide a fault from this, but cannot make one up.
    pub async fn rest(&mut self) {
        let (started, mut last) = (Instant::now(), (Instant::now(), None));
        while last.0.elapsed() < QUIET {
            assert!(started.elapsed() < TIMEOUT, "the cluster does not come to rest");
            let moves = Some(self.read(|store| store.moves));
            if moves != last.1 {
                last = (Instant::now(), moves);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        self.scheduler.assert_runs();
    }

    /// Waits for rest, and holds the scheduler to evictions from just these workloads so far.
    pub async fn rests_having_evicted(&mut self, workloads: &[&str]) {
        self.rest().await;
        assert_eq!(self.read(Store::evicted), workloads, "the scheduler's evictions");
    }
}

impl Drop for TestCluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the cluster has:\n{}", *self.store.borrow());
        }
    }
}

/// Keeps the store up to date.
async fn follow(client: Client, store: watch::Sender<Store>, observers: Arc<Mutex<Vec<Observer>>>) {
    let mut changes = store::changes(&client);
    while let Some((kind, event)) = changes.next().await {
        store.send_modify(|store| store.apply(kind, event));
        for observe in observers.lock().unwrap().iter_mut() {
            observe(&store.borrow());
        }
    }
}

/// Waits for the next second, so that what is created next has a later `creationTimestamp`.
pub async fn next_second() {
    let now = Timestamp::now().as_second();
    eventually("a second has begun", async || (Timestamp::now().as_second() > now).then_some(()))
        .await;
}
