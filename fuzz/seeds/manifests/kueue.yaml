apiVersion: v1
kind: List
items:
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: f}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: a}
    spec:
      cohortName: all
      preemption: {reclaimWithinCohort: Any}
      resourceGroups:
        - coveredResources: [cpu]
          flavors: [{name: f, resources: [{name: cpu, nominalQuota: 2, borrowingLimit: 1}]}]
  - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: a}, spec: {clusterQueue: a}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: j, labels: {kueue.x-k8s.io/queue-name: a}}
    spec:
      parallelism: 2
      template: {spec: {containers: [{name: main, resources: {limits: {cpu: 1}}}]}}
