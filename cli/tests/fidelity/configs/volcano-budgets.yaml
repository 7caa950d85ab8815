# Namespaces have disruption budgets and quotas.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}, {name: pdb}]
- plugins: [{name: drf}, {name: predicates}, {name: resourcequota}, {name: capacity}, {name: nodeorder}, {name: binpack}]
