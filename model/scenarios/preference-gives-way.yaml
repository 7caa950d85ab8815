version: 1
name: preference-gives-way
about: The preferred node is full of a gang that could be preempted. Nobody is evicted for a preference.
nodes:
  - {name: fast, allocatable: {cpu: 1}, labels: {disk: fast}}
  - {name: slow, allocatable: {cpu: 1}}
gangs:
  - {name: low, members: [{count: 1, requests: {cpu: 1}, on: [fast]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 1}, preferredNodes: {disk: fast}}]}
bounds: {faults: {restart: 1}}
expect: {running: {low: 1, high: 1}, on: {high: [slow]}, evictions: 0}
