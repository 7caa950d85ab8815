version: 1
name: volcano-3729
about: Shares that are no multiple of the pod size leave one queue just under its share.
nodes: [{name: n1, allocatable: {cpu: 11}}]
queues:
  - {name: a, guaranteed: {cpu: 5}, limit: {cpu: 10}}
  - {name: b, guaranteed: {cpu: 5}, limit: {cpu: 10}}
gangs:
  - {name: first, queue: a, min: 2, members: [{count: 5, requests: {cpu: 2}, on: [n1, n1, n1, n1, n1]}]}
  - {name: second, queue: b, min: 2, members: [{count: 5, requests: {cpu: 2}}]}
script: [submit: second]
expect: {running: {first: 3, second: 2}, evictions: 2}
