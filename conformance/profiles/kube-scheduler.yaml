# kube-scheduler: plain pods with priorities.
version: 1
name: kube-scheduler
schedulerName: default-scheduler
features: [preemption, selectors]
promises: [no-lost-wakeup]
startBarrier: true

pod:
  spec:
    # When the start barrier is deleted, kube-scheduler 1.34 tries again only the pods whose own
    # terms it matched, and not those that its terms kept out.
    affinity: "{{ run.barrierAffinity }}"
