# Volcano, with the action `backfill`. It would evict for a pod that a start barrier stops.
version: 1
name: volcano
schedulerName: volcano
features: [gangs, roles, admission, queues, reservations, preemption, reclaim, selectors]
leastWeight: 1

queue:
  apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  spec:
    parent: "{{ queue.parent }}"
    weight: "{{ queue.weight }}"
    reclaimable: "{{ queue.reclaimable }}"
    guarantee: "{{ {'resource': queue.reserved} if queue.reserved }}"
    deserved: "{{ queue.guaranteed }}"
    capability: "{{ queue.limit }}"
    # The nodegroup plugin gives a queue only the nodes that it names.
    affinity: >-
      {{ {'nodeGroupAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': ['zz-probe']} }
      if queue.probe }}
  status:
    state: "{{ 'Closed' if queue.closed else 'Open' }}"

group:
  apiVersion: scheduling.volcano.sh/v1beta1
  kind: PodGroup
  spec:
    queue: "{{ gang.queue }}"
    priorityClassName: "{{ gang.priorityClass }}"
    minMember: "{{ gang.min }}"
    minTaskMember: "{{ gang.roleMin }}"
    minResources: "{{ gang.minResources }}"
  status: {phase: Pending}
admitted: "{{ status.phase and status.phase != 'Pending' }}"

pod:
  metadata:
    annotations:
      scheduling.k8s.io/group-name: "{{ gang.name }}"
      volcano.sh/task-spec: "{{ pod.role }}"
      volcano.sh/preemptable: "{{ 'false' if gang.protected }}"

node:
  metadata:
    labels:
      volcano.sh/nodegroup-name: "{{ 'zz-probe' if node.probe }}"
