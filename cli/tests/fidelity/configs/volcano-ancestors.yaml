# The same tree, in which a parent too must be above what it deserves.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false, enableReclaimable: false}]
- plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: capacity, enableHierarchy: true, arguments: {ancestorReclaimLevel: 1}}, {name: nodeorder}, {name: binpack}]
