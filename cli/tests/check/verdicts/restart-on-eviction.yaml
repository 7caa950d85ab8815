# One eviction restarts a job, whose idle queue then takes the room back (volcano#4950).
# args:
# status: 1
apiVersion: v1
kind: ConfigMap
metadata: {name: volcano-scheduler-configmap, namespace: volcano-system}
data:
  volcano-scheduler.conf: |
    actions: "enqueue, allocate, reclaim, backfill"
    tiers:
    - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
    - plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: capacity}, {name: nodeorder}, {name: binpack}]
---
apiVersion: v1
kind: Node
metadata: {name: n1}
status: {allocatable: {cpu: "8", memory: 64Gi, pods: "110"}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: lean}
spec: {reclaimable: true, deserved: {cpu: "3"}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: rich}
spec: {reclaimable: true, deserved: {cpu: "5"}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: over, namespace: default}
spec:
  schedulerName: volcano
  queue: lean
  minAvailable: 5
  maxRetry: 1000000
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
  - name: worker
    replicas: 5
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: tiny, namespace: default}
spec:
  schedulerName: volcano
  queue: rich
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: owed, namespace: default}
spec:
  schedulerName: volcano
  queue: rich
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "3"}}}]}}
