# These queues loop, and a harmless Job does not change that.
# args:
# status: 1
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
{apiVersion: batch/v1, kind: Job, metadata: {name: hello, namespace: shop, labels: {kueue.x-k8s.io/queue-name: blue}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 100m}}}]}}}}
