version: 1
name: too-big-for-its-guarantee
about: >-
  A gang of high priority is too big for its queue's guarantee, which gangs of low priority fill,
  and another queue has demand. It preempts them.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: team, guaranteed: {cpu: 2}}, {name: other}]
gangs:
  - {name: low, queue: team, members: [{count: 1, requests: {cpu: 2}, on: [n1]}]}
  - {name: neighbour, queue: other, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, queue: team, priority: 10, members: [{count: 1, requests: {cpu: 3}}]}
expect: {running: {high: 1, neighbour: 1, low: 0}, evictions: 1}
