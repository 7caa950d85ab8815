version: 1
name: limit-forces-preemption
about: A queue at its limit makes room within itself, and waits until its victim is really gone.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: default, limit: {cpu: 1}}]
gangs:
  - {name: low, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: high]
bounds: {lag: 2}
expect: {running: {high: 1, low: 0}, evictions: 1}
