# Jobs have two roles, and two more plugins order them and score nodes.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
- plugins: [{name: drf, enablePreemptable: false}, {name: predicates}, {name: task-topology}, {name: capacity}, {name: network-topology-aware}, {name: nodeorder}, {name: binpack}]
