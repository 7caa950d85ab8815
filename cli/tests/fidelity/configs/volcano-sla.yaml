# A job that has waited long enough may evict without being able to start.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: sla}]
- plugins: [{name: gang, enablePreemptable: false, enableReclaimable: false}, {name: overcommit}, {name: drf, enablePreemptable: false}, {name: predicates}, {name: capacity}, {name: nodeorder}, {name: binpack}]
