version: 1
name: lone-queue-preempts
about: With no other queue in demand, a gang too big for the guarantee preempts the ones it covers.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: a, guaranteed: {cpu: 2}}, {name: idle, guaranteed: {cpu: 2}}]
gangs:
  - {name: low, queue: a, members: [{count: 1, requests: {cpu: 2}, on: [n1]}]}
  - {name: high, queue: a, priority: 10, members: [{count: 1, requests: {cpu: 4}}]}
script: [submit: high]
expect: {running: {high: 1, low: 0}, evictions: 1}
