# The part of Kueue's profile that a file can say. Its quotas and Jobs are written in ../kueue.
version: 1
name: kueue
# The test bed binds these pods, and no scheduler does.
schedulerName: kueue
features: [gangs, queues, queue-trees, reservations, preemption, reclaim, selectors, topology]
# Kueue puts waiting work back in its queues in batches, once a second, and a probe overtakes those.
probeGapMs: 1100

pod:
  metadata:
    annotations:
      # Kueue charges a node for any pod without this mark, on top of the pod's Workload.
      kueue.x-k8s.io/podset-unconstrained-topology: "true"
