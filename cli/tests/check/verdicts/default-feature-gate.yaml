# A gate that is set to its default changes nothing.
# args:
# status: 1
{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, featureGates: {ElasticJobsViaWorkloadSlices: true}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: plain}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: red},
 spec: {cohortName: all, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}},
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 2}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: blue},
 spec: {cohortName: all, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}},
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 1}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: red, namespace: shop}, spec: {clusterQueue: red}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: blue, namespace: shop}, spec: {clusterQueue: blue}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: mid}, value: 1}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: top}, value: 100}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: small, namespace: shop, labels: {kueue.x-k8s.io/queue-name: blue}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 1}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: large, namespace: shop, labels: {kueue.x-k8s.io/queue-name: blue, kueue.x-k8s.io/priority-class: mid}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 2}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: whole, namespace: shop, labels: {kueue.x-k8s.io/queue-name: red, kueue.x-k8s.io/priority-class: top}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 3}}}]}}}}
