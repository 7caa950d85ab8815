version: 1
name: kubernetes-137308
about: A new leader must catch up with the old one's binds before it decides.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: p1, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: p2, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: p2, restart]
bounds: {lag: 2}
expect: {total: 1, evictions: 0}
