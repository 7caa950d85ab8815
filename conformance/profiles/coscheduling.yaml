# scheduler-plugins' kube-scheduler with the plugin Coscheduling, under its Helm chart's name.
version: 1
name: coscheduling
schedulerName: scheduler-plugins-scheduler
features: [gangs, preemption, selectors]

group:
  apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  spec:
    minMember: "{{ gang.min }}"
    # Members that wait for the rest of their gang keep their room for this long.
    scheduleTimeoutSeconds: 3

pod:
  metadata:
    labels:
      scheduling.x-k8s.io/pod-group: "{{ gang.name }}"
