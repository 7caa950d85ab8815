version: 1
name: mutual-reclaim-smallest
about: Mutual reclaim at its smallest. Two elastic jobs of two pods share three slots.
nodes: [{name: n1, allocatable: {cpu: 3}}]
queues: [{name: a}, {name: b}]
gangs:
  - {name: first, queue: a, min: 1, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: second, queue: b, min: 1, members: [{count: 2, requests: {cpu: 1}}]}
bounds: {lag: 0}
expect: {running: {first: 2, second: 1}, evictions: 0}
