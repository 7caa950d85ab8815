version: 1
name: kubernetes-130974
about: >-
  The workload of the misread benchmark, on one node. The newcomer needs three of the four low pods
  gone, and not the fourth.
nodes: [{name: n1, allocatable: {cpu: 4}}]
gangs:
  - {name: low, kind: solo, replaces: never, members: [{count: 4, requests: {cpu: 900m}, on: [n1, n1, n1, n1]}]}
  - {name: high, kind: solo, priority: 10, members: [{count: 1, requests: {cpu: 3}}]}
script: [submit: high]
expect: {running: {low: 1, high: 1}, evictions: 3}
