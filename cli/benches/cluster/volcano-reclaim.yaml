actions: enqueue, allocate, reclaim, backfill
tiers:
  - plugins:
      - name: priority
      - {name: gang, enablePreemptable: false, enableReclaimable: false}
      - name: conformance
  - plugins:
      - {name: drf, enablePreemptable: false}
      - name: predicates
      - name: capacity
      - name: nodeorder
      - name: binpack
