version: 1
name: volcano-3869
about: >-
  Mutual reclaim. The shares promise four pods where three fit, so a scheduler that lets any
  pending pod reclaim evicts two elastic jobs in turn for ever.
nodes:
  - {name: n1, allocatable: {cpu: 10}}
  - {name: n2, allocatable: {cpu: 10}}
  - {name: n3, allocatable: {cpu: 10}}
queues: [{name: default}, {name: a}]
gangs:
  - {name: first, min: 1, members: [{count: 5, requests: {cpu: 7}, on: [n1, n2, n3]}]}
  - {name: second, queue: a, min: 1, members: [{count: 5, requests: {cpu: 7}}]}
script: [submit: second]
expect: {running: {first: 2, second: 1}, evictions: 1, reaches: [eviction, claim]}
