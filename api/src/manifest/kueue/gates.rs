//! Kueue's feature gates: their defaults in release 0.19, and what each bears on.

use Impact::{Admission, Nothing, Read, Topology, Workloads};

use crate::manifest::{Dialect, Located, Manifests, Scope, Unread};

/// What changes if a gate is not at its default.
#[derive(Clone, Copy)]
enum Impact {
    /// Who is admitted or evicted, or when.
    Admission,
    /// How the input's workloads are counted.
    Workloads,
    /// Which nodes a workload of a flavor with a topology gets.
    Topology,
    /// The reader or the rules act on its value.
    Read,
    /// Only metrics, validation, failed nodes, or features that a queue or workload must ask for,
    /// which is then judged itself.
    Nothing,
}

const GATES: &[(&str, bool, Impact)] = &[
    ("AdmissionFairSharing", true, Read),
    ("AdmissionGatedBy", true, Nothing),
    ("AssignQueueLabelsForPods", true, Nothing),
    ("CleanupProvisioningRequestsOnEviction", true, Nothing),
    ("ConcurrentAdmission", false, Admission),
    ("CustomMetricLabels", false, Nothing),
    ("DeferRayServiceFinalizationForRedisCleanup", true, Nothing),
    ("DisableWaitForPodsReady", false, Nothing),
    ("ElasticJobsViaWorkloadSlices", true, Nothing),
    ("ElasticJobsViaWorkloadSlicesWithTAS", false, Nothing),
    ("FailureRecoveryPolicy", false, Nothing),
    ("FairSharingPreemptWithinNominal", true, Admission),
    ("FairSharingPrioritizeNonBorrowing", true, Admission),
    ("FastQuotaReleaseInPodIntegration", false, Workloads),
    ("FinishOrphanedWorkloads", true, Nothing),
    ("FlavorFungibility", true, Admission),
    ("FlavorFungibilityPreserveScanProgress", true, Admission),
    ("HierarchicalCohorts", true, Admission),
    ("KueueDRAIntegration", true, Nothing),
    ("KueueDRAIntegrationConsumableCapacity", false, Nothing),
    ("KueueDRAIntegrationExtendedResource", true, Nothing),
    ("KueueDRAIntegrationPartitionableDevices", true, Nothing),
    ("KueueDRARejectWorkloadsWhenDRADisabled", true, Nothing),
    ("LWSImmutableGroupSize", true, Nothing),
    ("LocalQueueMetrics", true, Nothing),
    ("ManagedJobsNamespaceSelectorAlwaysRespected", true, Nothing),
    ("MetricForWorkloadCreationLatency", true, Nothing),
    ("MetricsForCohorts", true, Nothing),
    ("MultiKueue", true, Nothing),
    ("MultiKueueAdaptersForCustomJobs", true, Nothing),
    ("MultiKueueAllowInsecureKubeconfigs", true, Nothing),
    ("MultiKueueClusterProfile", false, Nothing),
    ("MultiKueueIncrementalDispatcherConfig", true, Nothing),
    ("MultiKueueIncrementalDispatcherRespectConfigOrder", true, Nothing),
    ("MultiKueueKubeConfigPathValidation", false, Nothing),
    ("MultiKueueManagerQuotaAutomation", false, Nothing),
    ("MultiKueueOrchestratedPreemption", false, Admission),
    ("MultiKueueRedoAdmissionOnEvictionInWorker", true, Nothing),
    ("MultiKueueRemoteSpecSync", true, Nothing),
    ("MultiKueueWaitForWorkloadAdmitted", true, Nothing),
    ("ObjectRetentionPolicies", true, Nothing),
    ("PartialAdmission", true, Read),
    ("PodIntegrationValidateGroupOwner", true, Nothing),
    ("PrioritizePreemptorWorkloads", false, Read),
    ("PriorityBoost", false, Read),
    ("PrioritySortingWithinCohort", true, Admission),
    ("PropagateBatchJobLabelsToWorkload", true, Nothing),
    ("QuotaCheckStrategy", true, Read),
    ("ReclaimablePods", true, Nothing),
    ("RecomputeAssignmentUponPreemptionTargetsOverlap", false, Admission),
    ("RejectUpdatesToCQWithInvalidOnFlavors", false, Nothing),
    ("RemoveFinalizersWithStrictPatch", true, Nothing),
    ("SchedulerLibraryIntegration", false, Topology),
    ("SchedulerLongRequeueInterval", false, Admission),
    ("SchedulerTimestampPreemptionBuffer", false, Admission),
    ("SchedulingEquivalenceHashing", true, Admission),
    ("ShortWorkloadNames", false, Nothing),
    ("SkipAncestorCheckForDeletedWorkloads", true, Nothing),
    ("SkipFinalizersForPodsSuspendedByParent", true, Nothing),
    ("SkipReassignmentForPodOwnedWorkloads", true, Nothing),
    ("SparkApplicationIntegration", false, Nothing),
    ("TASAssignmentsEncodingByHostnamePrefix", true, Nothing),
    ("TASBalancedPlacement", false, Topology),
    ("TASCacheNodeMatchResults", true, Nothing),
    ("TASCacheTopologyTree", false, Nothing),
    ("TASCachingRemainingResources", true, Nothing),
    ("TASFailedNodeReplacement", true, Nothing),
    ("TASFailedNodeReplacementFailFast", true, Nothing),
    ("TASHandleOverlappingFlavors", true, Topology),
    ("TASMultiLayerTopology", true, Topology),
    ("TASProfileMixed", true, Topology),
    ("TASRecomputeAssignmentWithinSchedulingCycle", true, Topology),
    ("TASReplaceNodeDueToNotReadyOverFixedTime", false, Nothing),
    ("TASReplaceNodeOnNodeTaints", true, Nothing),
    ("TASReplaceNodeOnPodTermination", true, Nothing),
    ("TASRespectNodeAffinityPreferred", false, Topology),
    ("TASValidateWorkloadSliceSize", true, Nothing),
    ("TLSOptions", true, Nothing),
    ("TopologyAwareScheduling", true, Topology),
    ("UnadmittedWorkloadsExplicitStatus", false, Nothing),
    ("UnadmittedWorkloadsObservability", false, Nothing),
    ("ValidateRayAndSparkJobUpdates", true, Nothing),
    ("VectorizedResourceRequests", true, Nothing),
    ("VisibilityOnDemand", true, Nothing),
    ("WorkloadIdentifierAnnotations", true, Workloads),
    ("WorkloadPriorityClassDefaulting", false, Read),
    ("WorkloadRequestUseMergePatch", false, Nothing),
    ("WorkloadValidateResourcesAreNonNegative", true, Nothing),
    ("WorkloadValidationForPodSetMetadata", true, Nothing),
];

/// Gates of earlier releases that are gone because they are always on.
const GRADUATED: &[&str] = &[
    "ConfigurableResourceTransformations",
    "ExposeFlavorsInLocalQueue",
    "LendingLimit",
    "LocalQueueDefaulting",
    "ManagedJobsNamespaceSelector",
    "MultiKueueBatchJobWithManagedBy",
    "MultiplePreemptions",
    "WorkloadResourceRequestsSummary",
];

fn find(gate: &str) -> Option<(bool, Impact)> {
    let current =
        GATES.iter().find(|(name, ..)| *name == gate).map(|(_, on, impact)| (*on, *impact));
    current.or(GRADUATED.contains(&gate).then_some((true, Admission)))
}

pub(crate) fn default(gate: &str) -> Option<bool> {
    find(gate).map(|(on, _)| on)
}

/// Notes a gate's value. If two places disagree, it is not known which of them is installed.
pub(crate) fn set(gate: &str, on: Located<bool>, manifests: &mut Manifests) {
    let earlier = manifests.kueue.gates.entry(gate.into()).or_insert(on.clone());
    if earlier.value != on.value && !matches!(find(gate), Some((_, Nothing))) {
        let setting =
            format!("the feature gate {gate} (it is {} at {})", earlier.value, earlier.origin);
        let unread = Unread { dialect: Some(Dialect::Kueue), setting, scope: Scope::Cluster };
        manifests.unread.push(on.origin.of(unread));
    }
}

/// Keeps the gates whose value is acted on, and lists those as unread that could matter.
pub(crate) fn review(manifests: &mut Manifests) {
    let has_topology = manifests.kueue.flavors.values().any(|flavor| flavor.has_topology);
    for (gate, on) in std::mem::take(&mut manifests.kueue.gates) {
        let scope = match find(&gate) {
            Some((_, Read)) => {
                manifests.kueue.gates.insert(gate, on);
                continue;
            }
            Some((default, _)) if default == on.value => continue,
            Some((_, Nothing)) => continue,
            Some((_, Workloads)) => Scope::Workloads,
            Some((_, Topology)) if !has_topology => continue,
            Some((_, Admission | Topology)) | None => Scope::Cluster,
        };
        let setting = format!("the feature gate {gate}={}", on.value);
        manifests.unread.push(on.origin.of(Unread {
            dialect: Some(Dialect::Kueue),
            setting,
            scope,
        }));
    }
    if !is_on("AdmissionFairSharing", manifests)
        && let Some(config) = &mut manifests.kueue.config
    {
        config.admission_fair_sharing = false;
    }
}

/// Whether one of Kueue's feature gates is on.
pub(crate) fn is_on(gate: &str, manifests: &Manifests) -> bool {
    manifests.kueue.gates.get(gate).map(|on| on.value).or(default(gate)).unwrap_or(false)
}
