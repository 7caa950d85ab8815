apiVersion: v1
kind: Node
metadata: {name: n1, labels: {rack: a}}
status: {allocatable: {cpu: "4", memory: 8Gi}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 10
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: a}
spec: {weight: 2, deserved: {cpu: 1}, capability: {cpu: 3}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: train}
spec:
  queue: a
  minAvailable: 1
  priorityClassName: high
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          containers: [{name: main, resources: {requests: {cpu: 500m}}}]
