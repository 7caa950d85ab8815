# 24 equal jobs of one pod in one queue, on four nodes that hold 12 (volcano#377).
# args: --workloads-only --time-limit 60
# status: 0
apiVersion: v1
kind: ConfigMap
metadata: {name: volcano-scheduler-configmap, namespace: volcano-system}
data:
  volcano-scheduler.conf: |
    actions: "enqueue, allocate, reclaim, backfill"
    tiers:
    - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
    - plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: proportion}, {name: nodeorder}, {name: binpack}]
---
apiVersion: v1
kind: Node
metadata: {name: n0}
status: {allocatable: {cpu: "3", memory: 64Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n1}
status: {allocatable: {cpu: "3", memory: 64Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n2}
status: {allocatable: {cpu: "3", memory: 64Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n3}
status: {allocatable: {cpu: "3", memory: 64Gi, pods: "110"}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: default}
spec: {reclaimable: true, weight: 1}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job0, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job1, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job2, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job3, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job4, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job5, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job6, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job7, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job8, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job9, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job10, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job11, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job12, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job13, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job14, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job15, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job16, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job17, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job18, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job19, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job20, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job21, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job22, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: job23, namespace: default}
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 1
  tasks:
  - name: worker
    replicas: 1
    template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "1"}}}]}}
