# KAI: its scheduler and its binder. The groups are written here, so its pod grouper is not needed.
version: 1
name: kai
schedulerName: kai-scheduler
features: [gangs, queues, queue-trees, preemption, reclaim, selectors, topology]
quotaResources: [cpu, memory, nvidia.com/gpu]

queue:
  apiVersion: scheduling.run.ai/v2
  kind: Queue
  spec:
    parentQueue: "{{ queue.parent }}"
    resources:
      cpu:
        quota: "{{ queue.guaranteed.cpu | units('1m') | default(0) }}"
        limit: "{{ queue.limit.cpu | units('1m') | default(-1) }}"
        overQuotaWeight: "{{ queue.weight }}"
      memory:
        quota: "{{ queue.guaranteed.memory | units('1M') | default(0) }}"
        limit: "{{ queue.limit.memory | units('1M') | default(-1) }}"
        overQuotaWeight: "{{ queue.weight }}"
      gpu:
        quota: "{{ queue.guaranteed['nvidia.com/gpu'] | units('1') | default(0) }}"
        limit: "{{ queue.limit['nvidia.com/gpu'] | units('1') | default(-1) }}"
        overQuotaWeight: "{{ queue.weight }}"

group:
  apiVersion: scheduling.run.ai/v2alpha2
  kind: PodGroup
  spec:
    queue: "{{ gang.queue }}"
    priorityClassName: "{{ gang.priorityClass }}"
    minMember: "{{ gang.min }}"
    # Without this, a priority of 100 or more would protect a gang. A protected gang starts only
    # within its queue's quota.
    preemptibility: "{{ 'non-preemptible' if gang.protected else 'preemptible' }}"
    topologyConstraint:
      topology: "{{ run.topology if gang.requiredTopology or gang.preferredTopology }}"
      requiredTopologyLevel: "{{ gang.requiredTopology }}"
      preferredTopologyLevel: "{{ gang.preferredTopology }}"

topology:
  apiVersion: kai.scheduler/v1alpha1
  kind: Topology
  spec:
    levels: "{{ topology.levels | each('nodeLabel') }}"

pod:
  metadata:
    annotations:
      pod-group-name: "{{ gang.name }}"
