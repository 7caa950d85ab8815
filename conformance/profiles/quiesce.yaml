# Quiesce: its own Queues, and Volcano's PodGroups.
version: 1
name: quiesce
schedulerName: quiesce
features: [gangs, roles, admission, queues, queue-trees, reservations, preemption, reclaim,
           budgets, selectors, topology, lifecycle, exclusion]
promises: all
startBarrier: true

queue:
  apiVersion: quiesce.dev/v1alpha1
  kind: Queue
  spec:
    parent: "{{ queue.parent }}"
    weight: "{{ queue.weight }}"
    reclaimable: "{{ queue.reclaimable }}"
    reserved: "{{ queue.reserved }}"
    guaranteed: "{{ queue.guaranteed }}"
    limit: "{{ queue.limit }}"
    allowedNamespaces: "{{ [] if queue.closed else queue.namespaces }}"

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
    labels:
      kueue.x-k8s.io/pod-group-name: "{{ gang.name if gang.kind == 'labelled' }}"
    annotations:
      scheduling.k8s.io/group-name: "{{ gang.name if gang.kind == 'group' }}"
      scheduling.volcano.sh/queue-name: "{{ gang.queue if gang.kind != 'group' }}"
      kueue.x-k8s.io/pod-group-total-count: "{{ gang.min if gang.kind == 'labelled' }}"
      kueue.x-k8s.io/podset-required-topology: "{{ gang.requiredTopology }}"
      kueue.x-k8s.io/podset-preferred-topology: "{{ gang.preferredTopology }}"
      volcano.sh/task-spec: "{{ pod.role }}"
      volcano.sh/preemptable: "{{ 'false' if gang.protected }}"
