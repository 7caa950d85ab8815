version: 1
name: cooldown
about: An elastic gang yields a surplus member, but not before that pod's cooldown is over.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: elastic, min: 1, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1], cooldown: 300}]}
  - {name: newcomer, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {elastic: 1, newcomer: 1}, evictions: 1}
