# Annotations draw a tree of weights.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false, enableReclaimable: false}]
- plugins: [{name: drf, enableHierarchy: true, enablePreemptable: false}, {name: predicates}, {name: nodeorder}, {name: binpack}]
