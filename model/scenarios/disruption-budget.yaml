version: 1
name: disruption-budget
about: A budget allows one eviction. The claimant that needs two waits, and the one that needs one runs.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: service, kind: solo, maxUnavailable: 1, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: two, priority: 5, arrives: anyTime, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: one, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {service: 1, one: 1, two: 0}, evictions: 1}
