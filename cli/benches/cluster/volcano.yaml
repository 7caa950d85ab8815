actions: enqueue, allocate, preempt, backfill
tiers:
  - plugins:
      - name: priority
      - {name: gang, enablePreemptable: false}
      - name: conformance
  - plugins:
      - name: overcommit
      - {name: drf, enablePreemptable: false}
      - name: predicates
      - name: proportion
      - name: nodeorder
      - name: binpack
