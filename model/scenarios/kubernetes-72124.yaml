version: 1
name: kubernetes-72124
about: Room is held from the moment of decision, so a later pod of equal priority cannot take it.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: victim, replaces: never, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: p, priority: 10, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: q, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: q]
bounds: {lag: 2}
expect: {running: {p: 1, q: 0}, evictions: 1}
