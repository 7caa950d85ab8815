//! A real control plane on loopback, and schedulers as child processes.
//!
//! Tests take turns on one control plane: [`Cluster::take`] waits for it and empties it.

mod control_plane;
mod process;
mod proxy;
mod webhook;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use kube::Client;
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams};
use quiesce_api::{Node, Quantity, ResourceName, Resources};
use quiesce_conformance::live::{Profile, Record, TestBed};
use quiesce_conformance::{History, Observed, Trace, Verdict};
use quiesce_model::{Property, Scenario};
use serde_json::json;
use tokio::sync::{Mutex, MutexGuard};

use self::control_plane::ControlPlane;
pub use self::process::Process;
pub use self::proxy::{Proxy, Treatment, is_write_to};
pub use self::webhook::Webhook;

/// The binary under test.
pub const QUIESCE: &str = env!("CARGO_BIN_EXE_quiesce");

/// How long a test waits for something that must happen. It only turns a hang into a failure.
pub const TIMEOUT: Duration = Duration::from_secs(90);

/// What a test may leave behind and the next must not see, as group, version and kind.
const KINDS_TO_EMPTY: [(&str, &str, &str); 30] = [
    ("admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration"),
    ("apps", "v1", "Deployment"),
    ("apps", "v1", "ReplicaSet"),
    ("apps", "v1", "StatefulSet"),
    ("apps", "v1", "ControllerRevision"),
    ("batch", "v1", "Job"),
    ("batch.volcano.sh", "v1alpha1", "Job"),
    ("", "v1", "ResourceQuota"),
    ("", "v1", "Pod"),
    ("", "v1", "Node"),
    ("", "v1", "Event"),
    ("", "v1", "PersistentVolumeClaim"),
    ("", "v1", "PersistentVolume"),
    ("policy", "v1", "PodDisruptionBudget"),
    ("coordination.k8s.io", "v1", "Lease"),
    ("resource.k8s.io", "v1", "DeviceClass"),
    ("resource.k8s.io", "v1", "ResourceClaim"),
    ("resource.k8s.io", "v1", "ResourceClaimTemplate"),
    ("resource.k8s.io", "v1", "ResourceSlice"),
    ("scheduling.k8s.io", "v1", "PriorityClass"),
    ("storage.k8s.io", "v1", "CSIDriver"),
    ("storage.k8s.io", "v1", "CSINode"),
    ("storage.k8s.io", "v1", "CSIStorageCapacity"),
    ("storage.k8s.io", "v1", "StorageClass"),
    ("storage.k8s.io", "v1", "VolumeAttachment"),
    ("scheduling.volcano.sh", "v1beta1", "PodGroup"),
    ("scheduling.volcano.sh", "v1beta1", "Queue"),
    ("scheduling.x-k8s.io", "v1alpha1", "PodGroup"),
    ("topology.volcano.sh", "v1alpha1", "HyperNode"),
    ("quiesce.dev", "v1alpha1", "Queue"),
];

static SHARED: Mutex<Option<ControlPlane>> = Mutex::const_new(None);

/// One test's turn on the control plane. It starts with no nodes, workloads, groups or queues, and
/// with our, Volcano's and scheduler-plugins' CRDs. Namespaces and other CRDs stay between tests.
pub struct Cluster {
    plane: MutexGuard<'static, Option<ControlPlane>>,
    /// A client that may do anything.
    pub client: Client,
}

impl Cluster {
    /// Waits for the control plane, starting it if this is the first test.
    pub async fn take() -> Self {
        let mut plane = SHARED.lock().await;
        let fresh = plane.is_none();
        if fresh {
            *plane = Some(ControlPlane::start().await);
        }
        if let Some(plane) = plane.as_mut().filter(|plane| plane.customised) {
            plane.restart_api_server(&[]).await;
        }
        let client = plane.as_ref().unwrap().client().await;
        let cluster = Self { plane, client };
        if fresh {
            cluster.install_crds(include_str!("crds.yaml"));
            let ours = Command::new(QUIESCE).arg("crds").output().unwrap().stdout;
            cluster.install_crds(&String::from_utf8(ours).unwrap());
        } else {
            cluster.empty().await;
        }
        cluster
    }

    /// The same on a control plane that nothing has used, in place of the one that runs.
    pub async fn fresh() -> Self {
        SHARED.lock().await.take();
        Self::take().await
    }

    /// The CPU time that the API server and etcd have used.
    pub fn cpu(&self) -> Duration {
        self.plane().cpu()
    }

    fn plane(&self) -> &ControlPlane {
        self.plane.as_ref().unwrap()
    }

    /// Kills the API server, starts it again on the same store, and waits until it is ready.
    pub async fn restart_api_server(&mut self) {
        self.restart_api_server_with(&[]).await;
    }

    /// The same with further arguments, which last until the next restart or the next test.
    pub async fn restart_api_server_with(&mut self, arguments: &[&str]) {
        self.plane.as_mut().unwrap().restart_api_server(arguments).await;
    }

    /// A client that repeats no request, so that a disruption budget's 429 reaches its caller.
    pub async fn client_without_retries(&self) -> Client {
        self.plane().client_without_retries().await
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.plane().kubeconfig()
    }

    /// Writes a kubeconfig for another identity, such as a ServiceAccount's token.
    pub fn kubeconfig_with_token(&self, token: &str) -> PathBuf {
        self.plane().write_kubeconfig(&self.plane().url(), token)
    }

    /// Runs kubectl as the administrator, which must succeed, and returns what it prints.
    pub fn kubectl(&self, arguments: &[&str], input: &str) -> String {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(self.kubeconfig());
        command.arg("--cache-dir").arg(self.plane().folder().join("kubectl")).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("kubectl is on PATH: use scripts/cluster-tests");
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "kubectl {arguments:?}: {errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Applies manifests. A new Node keeps its `status`.
    pub fn apply(&self, manifests: &str) {
        self.kubectl(&["apply", "--validate=false", "--filename=-"], manifests);
    }

    /// Applies CRDs and waits until they are served.
    pub fn install_crds(&self, manifests: &str) {
        self.apply(manifests);
        self.kubectl(&["wait", "--for=condition=Established", "--filename=-"], manifests);
    }

    /// Starts `quiesce run` with these further arguments, as the administrator.
    pub fn quiesce(&self, arguments: &[&str]) -> Process {
        self.quiesce_with(&self.kubeconfig(), arguments)
    }

    /// Starts `quiesce run` with a kubeconfig and these further arguments.
    pub fn quiesce_with(&self, kubeconfig: &Path, arguments: &[&str]) -> Process {
        let mut all = vec!["run", "--kubeconfig", kubeconfig.to_str().unwrap()];
        if !arguments.iter().any(|argument| argument.starts_with("--listen")) {
            all.push("--listen=127.0.0.1:0");
        }
        all.extend(arguments);
        Process::start(QUIESCE, &all)
    }

    /// Starts the real kube-scheduler, under its usual name `default-scheduler`.
    pub fn kube_scheduler(&self) -> Process {
        self.kube_scheduler_named("default-scheduler")
    }

    /// Starts the real kube-scheduler for the pods that name `scheduler`.
    pub fn kube_scheduler_named(&self, scheduler: &str) -> Process {
        let configuration = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": false},
            "clientConnection": {"kubeconfig": self.kubeconfig(), "qps": 1_000_000, "burst": 1_000_000},
            // Nobody provisions volumes here, so waiting for one is pointless.
            "profiles": [{
                "schedulerName": scheduler,
                "pluginConfig": [{"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 1}}],
            }],
        });
        let path = self.plane().folder().join("kube-scheduler.json");
        fs::write(&path, configuration.to_string()).unwrap();
        Process::start("kube-scheduler", &["--secure-port=0", "--config", path.to_str().unwrap()])
    }

    /// Starts the real controllers of workloads, disruption budgets, ResourceQuotas and resource
    /// claims, and the garbage collectors. That of nodes stays off: fake nodes send no heartbeats.
    pub fn kube_controller_manager(&self) -> Process {
        self.kube_controller_manager_with(&[
            "--controllers=job,deployment,replicaset,statefulset,disruption,resourcequota,\
             resource-claim-controller,garbagecollector,podgc",
        ])
    }

    /// Starts kube-controller-manager with these further arguments.
    pub fn kube_controller_manager_with(&self, further: &[&str]) -> Process {
        let arguments = [
            &format!("--kubeconfig={}", self.kubeconfig().display()),
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            &format!("--flex-volume-plugin-dir={}/volumes", self.plane().folder().display()),
        ];
        Process::start("kube-controller-manager", &[&arguments, further].concat())
    }

    async fn empty(&self) {
        for (group, version, kind) in KINDS_TO_EMPTY {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
            let all = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
            let objects = match all.list(&ListParams::default()).await {
                Err(kube::Error::Api(status)) if status.code == 404 => continue,
                listed => listed.unwrap().items,
            };
            for object in objects {
                let name = object.metadata.name.unwrap();
                if name.starts_with("system-") || name.starts_with("apiserver-") {
                    continue;
                }
                let api = object.metadata.namespace.map_or(all.clone(), |namespace| {
                    Api::namespaced_with(self.client.clone(), &namespace, &resource)
                });
                if object.metadata.finalizers.is_some() {
                    let patch = kube::api::Patch::Merge(json!({"metadata": {"finalizers": null}}));
                    api.patch(&name, &Default::default(), &patch).await.unwrap();
                }
                // By default a Job would wait for a garbage collector to orphan its pods.
                match api.delete(&name, &DeleteParams::background().grace_period(0)).await {
                    Err(kube::Error::Api(status)) if status.code == 404 => {}
                    deleted => drop(deleted.unwrap()),
                }
            }
        }
    }
}

/// Polls until `look` finds something, and fails the test if it never does.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    let found = tokio::time::timeout(TIMEOUT, poll).await;
    found.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

/// A number of whole CPUs.
pub fn cpu(count: u32) -> Resources {
    [(ResourceName::CPU, Quantity(u128::from(count) * 1000))].into_iter().collect()
}

/// A node with a number of CPUs.
pub fn node(name: &str, cpus: u32) -> Node {
    Node { name: name.into(), allocatable: cpu(cpus), ..Node::default() }
}

/// Waits for rest, and holds Quiesce to every property that the whole record can show.
pub async fn assert_holds(bed: &mut TestBed) -> Record {
    let judged = async || {
        bed.rest().await.unwrap();
        let record = bed.record();
        let observed = Observed::Cluster(record.entries().to_vec());
        let trace = Trace::from_scenario(&Scenario::default());
        match History::new(Profile::Quiesce.declaration(), trace, observed).judge().verdict {
            Ok(Verdict::Holds) => Some(record),
            // A failed start, or a gang whose room another could start in, is released after
            // `--grace`, which no probe shows.
            Ok(Verdict::Violated(failure)) if failure.rule == Property::GangWhole => None,
            Ok(Verdict::Violated(failure)) => panic!("{failure}{}", failure.headline()),
            other => panic!("{other:?}"),
        }
    };
    eventually("every release that is due is done", judged).await
}
