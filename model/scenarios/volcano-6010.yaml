version: 1
name: volcano-6010
about: New pods are seen before the raised minimum. Neither may be bound under the old one.
nodes: [{name: n1, allocatable: {cpu: 3}}]
gangs:
  - {name: job, later: 2, members: [{count: 4, requests: {cpu: 1}, on: [n1, n1]}]}
script: [setMin: {gang: job, min: 4}, grow: job]
expect: {running: {job: 2}, neverAbove: {job: 2}, evictions: 0, reaches: [partialGang]}
