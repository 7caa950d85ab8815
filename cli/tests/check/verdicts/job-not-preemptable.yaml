# The job controller copies volcano.sh/preemptable to the pods, and reclaim skips those.
# args: --workloads-only
# status: 0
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
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: red}, spec: {deserved: {cpu: 2}}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: blue}, spec: {deserved: {cpu: 6}}}
---
{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: loose, namespace: shop, annotations: {volcano.sh/preemptable: 'false'}},
 spec: {queue: red, minAvailable: 1, tasks: [{name: w, replicas: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 3}}}]}}}]}}
---
{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: gang, namespace: shop},
 spec: {queue: blue, minAvailable: 2, tasks: [{name: w, replicas: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 3}}}]}}}]}}
