version: 1
name: equal-priority-waits
about: Within a queue a minimum yields only to higher priority, however old the claimant is.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: old, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: young, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
expect: {running: {old: 0, young: 1}, evictions: 0}
