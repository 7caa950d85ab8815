version: 1
name: demand-survives-eviction
about: No two of these gangs fit together. If a victim's demand died with it, the shares would swing.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: a}, {name: b}]
gangs:
  - {name: one, queue: a, priority: 1, arrives: anyTime, members: [{count: 1, requests: {cpu: 3}}]}
  - {name: two, queue: b, priority: 1, arrives: anyTime, members: [{count: 1, requests: {cpu: 3}}]}
  - {name: three, queue: b, arrives: anyTime, members: [{count: 1, requests: {cpu: 2}}]}
expect: {total: 1, reaches: [eviction]}
