# Queues keep to groups of nodes.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
- plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: capacity}, {name: nodegroup, enableHierarchy: true}, {name: nodeorder}, {name: binpack}]
