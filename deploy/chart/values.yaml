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
# Further arguments of `quiesce run`.
extraArgs: []
logLevel: info

# Health and metrics.
port: 8080

# Memory grows with the number of pods in the cluster, so no limit is set.
resources:
  requests: {cpu: 500m, memory: 256Mi}
priorityClassName: system-cluster-critical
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
