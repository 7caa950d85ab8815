# Pods have cooldowns, and four more plugins have a say or a score.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}, {name: cdp}, {name: pdb}, {name: resourcequota}]
- plugins: [{name: drf}, {name: predicates}, {name: task-topology}, {name: capacity}, {name: network-topology-aware}, {name: nodeorder}, {name: binpack}]
