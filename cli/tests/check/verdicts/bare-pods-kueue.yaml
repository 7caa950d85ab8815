# Kueue deletes a preempted Pod, and nothing brings back one without an owner.
# args: --workloads-only
# status: 0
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
{apiVersion: v1, kind: Pod, metadata: {name: small, namespace: shop, labels: {kueue.x-k8s.io/queue-name: blue}},
 spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 1}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: large, namespace: shop, labels: {kueue.x-k8s.io/queue-name: blue, kueue.x-k8s.io/priority-class: mid}},
 spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 2}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: whole, namespace: shop, labels: {kueue.x-k8s.io/queue-name: red, kueue.x-k8s.io/priority-class: top}},
 spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 3}}}]}}
