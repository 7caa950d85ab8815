image:
  # No image is published: build deploy/Dockerfile and push it where your nodes can pull it.
  repository: quiesce
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 2

# The values of spec.schedulerName that Quiesce serves.
schedulerNames: [quiesce]
# The queues whose PodGroups are admitted before they have pods; all if empty.
ownQueues: []
# Decide and log, but write nothing. The ServiceAccount then gets no right to write.
dryRun: false
# Whether a gang may evict gangs of other queues, and of its own.
reclaim: true
preemption: true
# Which of the nodes that a pod likes equally well it gets: pack (the fullest) or spread (the emptiest).
placement: pack
# Further kinds that own pods, which Quiesce may then read to learn whether evicted pods will be
# created again. For example: [{apiGroup: argoproj.io, resources: [workflows]}]
extraOwners: []
# Further arguments of `quiesce run`.
extraArgs: []
logLevel: info

# Health and metrics.
port: 8080

# Memory grows with the number of pods in the cluster, so no limit is set.
resources:
  requests: {cpu: 500m, memory: 256Mi}
priorityClassName: system-cluster-critical
# GKE admits pods of a system- priority class outside kube-system only under a ResourceQuota.
resourceQuota:
  enabled: true
nodeSelector: {}
tolerations: []

# Keeps the Lease and the binds from queueing behind other workloads' requests.
flowSchema:
  enabled: true

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
