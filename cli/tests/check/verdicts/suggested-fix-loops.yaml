# These queues loop only with sizes that are no round part of a quota.
# args: --queues-only
# status: 1
{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: cards}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: plain}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: red},
 spec: {cohortName: all, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any, withinClusterQueue: Never},
  resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: plain, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: blue},
 spec: {cohortName: all, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any, withinClusterQueue: Never},
  resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: plain, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: red, namespace: cards}, spec: {clusterQueue: red}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: blue, namespace: cards}, spec: {clusterQueue: blue}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: one, namespace: cards, labels: {kueue.x-k8s.io/queue-name: blue},
  annotations: {example.com/arrives-after-seconds: '0', example.com/exits-in-seconds: '2.3'}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: eleven, namespace: cards, labels: {kueue.x-k8s.io/queue-name: blue},
  annotations: {example.com/arrives-after-seconds: '1', example.com/exits-in-seconds: '2.3'}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {nvidia.com/gpu: 11}, limits: {nvidia.com/gpu: 11}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: twelve, namespace: cards, labels: {kueue.x-k8s.io/queue-name: red},
  annotations: {example.com/arrives-after-seconds: '3', example.com/exits-in-seconds: '1'}},
 spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {nvidia.com/gpu: 12}, limits: {nvidia.com/gpu: 12}}}]}}}}
