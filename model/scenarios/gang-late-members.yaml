version: 1
name: gang-late-members
about: Room is kept for members that a running driver asks for later, so two drivers cannot deadlock.
nodes: [{name: n1, allocatable: {cpu: 3}}]
gangs:
  - {name: one, min: 1, later: 2, minResources: {cpu: 3}, members: [{count: 3, requests: {cpu: 1}}]}
  - {name: two, min: 1, later: 2, minResources: {cpu: 3}, members: [{count: 3, requests: {cpu: 1}}]}
script: [submit: two, settle, grow: one]
expect: {running: {one: 3, two: 0}, evictions: 0}
