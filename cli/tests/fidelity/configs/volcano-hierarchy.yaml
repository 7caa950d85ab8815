# Queues form a tree, in which each says what it deserves.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
- plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: capacity, enableHierarchy: true}, {name: nodeorder}, {name: binpack}]
