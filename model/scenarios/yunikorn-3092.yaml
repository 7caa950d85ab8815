version: 1
name: yunikorn-3092
about: Room held for a low request that is never met yields to a request within its guarantee.
nodes: [{name: n1, allocatable: {cpu: 2}}]
queues: [{name: owner, guaranteed: {cpu: 1}}, {name: others}]
gangs:
  - {name: filler, queue: others, kind: solo, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: low, queue: others, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: high, queue: owner, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: high]
expect: {running: {high: 1, low: 0}, evictions: 1, reaches: [hold]}
