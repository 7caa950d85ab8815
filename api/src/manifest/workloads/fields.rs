//! The fields, labels and annotations of workloads that are read or known to be harmless. Any
//! other puts the workload in doubt.

use super::Form;
use super::pod_sets::{PodSet, kubeflow_roles};
use super::reading::Reading;
use crate::manifest::Dialect;
use crate::manifest::document::join;
use crate::manifest::reader::Reader;

const POD: &str = "activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig \
    dnsPolicy enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID \
    hostUsers hostname hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os \
    overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims resources \
    restartPolicy runtimeClassName schedulerName schedulingGates schedulingGroup securityContext \
    serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain \
    terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes workloadRef";

const CONTAINER: &str = "args command env envFrom image imagePullPolicy lifecycle livenessProbe name \
    ports readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext \
    startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices \
    volumeMounts workingDir";

const JOB: &str = "activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions \
    managedBy manualSelector maxFailedIndexes parallelism podFailurePolicy podReplacementPolicy \
    selector successPolicy suspend template ttlSecondsAfterFinished";

const RAY_CLUSTER: &str = "authOptions autoscalerOptions enableInTreeAutoscaling \
    gcsFaultToleranceOptions headGroupSpec headServiceAnnotations managedBy rayVersion suspend \
    upgradeStrategy workerGroupSpecs";

const TASK: &str = "maxRetry minAvailable name policies replicas template topologyPolicy";

impl Reading<'_> {
    pub fn check_fields(&mut self, sets: &[PodSet]) {
        let Some(dialect) = self.outcome.gangs.first().map(|gang| gang.workload.dialect) else {
            return;
        };
        self.allow("", "apiVersion kind metadata spec status");
        self.check_spec(dialect);
        self.check_marks("metadata", dialect);
        for set in sets {
            let spec = join(&set.path, "spec");
            self.allow(&spec, POD);
            for list in ["containers", "initContainers"] {
                for container in self.document.items(&join(&spec, list)).unwrap_or_default() {
                    self.allow(&container, CONTAINER);
                    self.allow(&join(&container, "resources"), "claims limits requests");
                }
            }
            if self.form != Form::Pod {
                self.check_marks(&join(&set.path, "metadata"), dialect);
            }
            if self.form == Form::JobSet {
                self.check_marks(&set.owner, dialect);
            }
        }
    }

    fn check_spec(&mut self, dialect: Dialect) {
        // Kueue reserves quota for all pods at once, in whatever order they then start.
        let is_kueues = dialect == Dialect::Kueue;
        let for_kueue = |fields| if is_kueues { fields } else { "" };
        let (roles, names) = kubeflow_roles(self.document.kind());
        let fields = match self.form {
            Form::Deployment | Form::ReplicaSet => "minReadySeconds paused progressDeadlineSeconds \
                replicas revisionHistoryLimit selector strategy template".into(),
            Form::StatefulSet => format!(
                "minReadySeconds ordinals persistentVolumeClaimRetentionPolicy podManagementPolicy \
                 replicas revisionHistoryLimit selector serviceName template updateStrategy {}",
                for_kueue("volumeClaimTemplates")
            ),
            Form::Job => JOB.into(),
            Form::JobSet => format!(
                "coordinator managedBy network replicatedJobs startupPolicy successPolicy suspend \
                 ttlSecondsAfterFinished {}",
                for_kueue("failurePolicy volumeClaimPolicies")
            ),
            Form::Kubeflow => format!(
                "{roles} elasticPolicy enableDynamicWorker launcherCreationPolicy mpiImplementation \
                 nprocPerNode runLauncherAsWorker runPolicy slotsPerWorker sshAuthMountPath successPolicy"
            ),
            Form::RayCluster => RAY_CLUSTER.into(),
            Form::RayJob => "activeDeadlineSeconds backoffLimit deletionStrategy entrypoint \
                entrypointNumCpus entrypointNumGpus entrypointResources jobId managedBy metadata \
                preRunningDeadlineSeconds rayClusterSpec runtimeEnvYAML shutdownAfterJobFinishes \
                submissionMode submitterConfig submitterPodTemplate suspend ttlSecondsAfterFinished".into(),
            Form::RayService => "deploymentUnhealthySecondThreshold excludeHeadPodFromServeSvc \
                managedBy rayClusterConfig rayClusterDeletionDelaySeconds serveConfigV2 serveService \
                serviceUnhealthySecondThreshold upgradeStrategy".into(),
            Form::LeaderWorkerSet => "leaderWorkerTemplate networkConfig replicas rolloutStrategy startupPolicy".into(),
            Form::TrainJob => "activeDeadlineSeconds initializer managedBy runtimePatches runtimeRef suspend trainer".into(),
            Form::AppWrapper => "components managedBy suspend".into(),
            Form::Workload => "active maximumExecutionTimeSeconds podSets priority priorityClassName \
                priorityClassRef priorityClassSource queueName".into(),
            Form::VolcanoJob => "maxRetry minAvailable minSuccess plugins policies priorityClassName \
                queue runningEstimate schedulerName tasks ttlSecondsAfterFinished".into(),
            Form::VolcanoGroup => "minMember minResources minTaskMember priorityClassName queue".into(),
            Form::Coscheduling => "minMember minResources scheduleTimeoutSeconds".into(),
            Form::Pod | Form::DaemonSet | Form::CronJob | Form::Scaler => return,
        };
        self.allow("spec", &fields);
        let items = |list| self.document.items(list).unwrap_or_default();
        match self.form {
            Form::Kubeflow => self.allow(&join("spec", roles), &names.join(" ")),
            Form::RayJob => self.allow("spec.rayClusterSpec", RAY_CLUSTER),
            Form::RayService => self.allow("spec.rayClusterConfig", RAY_CLUSTER),
            Form::VolcanoJob => {
                for task in items("spec.tasks") {
                    self.allow(&task, TASK);
                }
            }
            Form::TrainJob => {
                // Kueue takes its own patch back when it evicts the job.
                for patch in items("spec.runtimePatches") {
                    if self.document.text(&join(&patch, "manager")) != "kueue.x-k8s.io/manager" {
                        self.note_unread(&patch, "");
                    }
                }
            }
            Form::Workload => {
                for set in items("spec.podSets") {
                    self.allow(&set, "count minCount name template topologyRequest");
                }
            }
            Form::JobSet => {
                for job in items("spec.replicatedJobs") {
                    self.allow(
                        &job,
                        &format!("groupName name replicas template {}", for_kueue("dependsOn")),
                    );
                    self.allow(&join(&job, "template.spec"), JOB);
                }
            }
            _ => {}
        }
        let is_ordered = match self.form {
            Form::JobSet => {
                self.document.text("spec.startupPolicy.startupPolicyOrder") == "InOrder"
            }
            Form::StatefulSet => {
                self.document.text("spec.podManagementPolicy") != "Parallel"
                    && self.document.get("spec.replicas").as_u64() > Some(1)
            }
            _ => false,
        };
        if is_ordered && !is_kueues {
            self.note_unread("spec", "some of its pods are created only once others run");
        }
    }

    /// Puts in doubt those fields of a map that are set and not in a list of words.
    fn allow(&mut self, path: &str, words: &str) {
        let known: Vec<_> = words.split_whitespace().collect();
        let fields = self.document.get(path).as_object().into_iter().flatten();
        for (key, value) in fields.filter(|(key, _)| !known.contains(&key.as_str())) {
            let is_empty = value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|it| it.is_empty());
            if !is_empty {
                self.note_unread(&join(path, key), "");
            }
        }
    }

    fn check_marks(&mut self, metadata: &str, dialect: Dialect) {
        for part in ["labels", "annotations"] {
            let marks = self.document.get(metadata)[part].as_object().into_iter().flatten();
            for (key, value) in marks {
                if !(Reader::of(dialect).understands_mark)(key, value, self.manifests) {
                    self.note_unread(&format!("{metadata}.{part}.{key}"), "");
                }
            }
        }
    }
}
