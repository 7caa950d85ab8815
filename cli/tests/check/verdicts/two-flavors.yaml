# Fair sharing over two flavors, with each Job confined to one (kueue#16666).
# args:
# status: 1
{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: zones}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: east}, spec: {nodeLabels: {zone: east}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: west}, spec: {nodeLabels: {zone: west}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: top}, spec: {}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: dept}, spec: {parentName: top}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: outsider},
 spec: {cohortName: top, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any},
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: east, resources: [{name: cpu, nominalQuota: 0}]}, {name: west, resources: [{name: cpu, nominalQuota: 10}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: lender},
 spec: {cohortName: dept, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any},
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: east, resources: [{name: cpu, nominalQuota: 4}]}, {name: west, resources: [{name: cpu, nominalQuota: 0}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: inner},
 spec: {cohortName: dept, namespaceSelector: {}, preemption: {reclaimWithinCohort: Any},
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: east, resources: [{name: cpu, nominalQuota: 0}]}, {name: west, resources: [{name: cpu, nominalQuota: 0}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: outsider, namespace: zones}, spec: {clusterQueue: outsider}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: inner, namespace: zones}, spec: {clusterQueue: inner}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: inner-west, namespace: zones, labels: {kueue.x-k8s.io/queue-name: inner},
  annotations: {example.com/arrives-after-seconds: '0', example.com/exits-in-seconds: '1'}},
 spec: {suspend: true, template: {spec: {nodeSelector: {zone: west}, restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 10}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: inner-east, namespace: zones, labels: {kueue.x-k8s.io/queue-name: inner},
  annotations: {example.com/arrives-after-seconds: '1', example.com/exits-in-seconds: '1'}},
 spec: {suspend: true, template: {spec: {nodeSelector: {zone: east}, restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 4}}}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: outsider-east, namespace: zones, labels: {kueue.x-k8s.io/queue-name: outsider},
  annotations: {example.com/arrives-after-seconds: '3', example.com/exits-in-seconds: '1'}},
 spec: {suspend: true, template: {spec: {nodeSelector: {zone: east}, restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 2}}}]}}}}
