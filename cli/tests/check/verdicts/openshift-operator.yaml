# OpenShift's operator turns this policy into fair sharing with both strategies.
# args:
# status: 1
{apiVersion: kueue.openshift.io/v1, kind: Kueue, metadata: {name: cluster},
 spec: {managementState: Managed, config: {integrations: {frameworks: [BatchJob]}, preemption: {preemptionPolicy: FairSharing}}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kueue.openshift.io/managed: 'true'}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: plain}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: red},
 spec: {cohortName: all, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any},
  resourceGroups: [{coveredResources: [cpu, memory], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 4}, {name: memory, nominalQuota: 0}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: blue},
 spec: {cohortName: all, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any},
  resourceGroups: [{coveredResources: [cpu, memory], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 0}, {name: memory, nominalQuota: 4Gi}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: red, namespace: shop}, spec: {clusterQueue: red}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: blue, namespace: shop}, spec: {clusterQueue: blue}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: top}, value: 100}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: one, namespace: shop, labels: {kueue.x-k8s.io/queue-name: blue, kueue.x-k8s.io/priority-class: top}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 1}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: two, namespace: shop, labels: {kueue.x-k8s.io/queue-name: blue, kueue.x-k8s.io/priority-class: top}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 1}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: whole, namespace: shop, labels: {kueue.x-k8s.io/queue-name: red}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 4, memory: 4Gi}}}]}}}}
