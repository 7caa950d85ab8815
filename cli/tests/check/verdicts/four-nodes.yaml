# These queues loop on all four nodes, so a scale model is no reason to withhold the verdict.
# args: --queues-only
# status: 1
apiVersion: v1
kind: ConfigMap
metadata: {name: volcano-scheduler-configmap, namespace: volcano-system}
data:
  volcano-scheduler.conf: |
    actions: enqueue, allocate, reclaim, backfill
    tiers:
    - plugins: [{name: priority}, {name: gang}, {name: conformance}]
    - plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: capacity}]
---
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 4, memory: 64Gi, pods: 110}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: 4, memory: 64Gi, pods: 110}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3}, status: {allocatable: {cpu: 4, memory: 64Gi, pods: 110}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n4}, status: {allocatable: {cpu: 4, memory: 64Gi, pods: 110}}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: red}, spec: {deserved: {cpu: 2}}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: blue}, spec: {deserved: {cpu: 14}}}
---
{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: wide, namespace: shop},
 spec: {queue: red, minAvailable: 3, tasks: [{name: w, replicas: 3, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 4}}}]}}}]}}
---
{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: gang, namespace: shop},
 spec: {queue: blue, minAvailable: 3, tasks: [{name: w, replicas: 3, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 3}}}]}}}]}}
