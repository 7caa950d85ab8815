version: 1
name: refused-eviction
about: One of two victims can never be evicted. The claim is given up, and the other is evicted once.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: stubborn, members: [{count: 1, requests: {cpu: 1}, on: [n1], refuseEvictions: true}]}
  - {name: meek, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 2}}]}
script: [submit: high]
expect: {running: {stubborn: 1, high: 0}, evictions: 1, reaches: [refusedEviction]}
