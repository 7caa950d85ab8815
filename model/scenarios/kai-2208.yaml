version: 1
name: kai-2208
about: >-
  A subgroup loses a member that cannot be replaced, and must not keep its room from a gang that
  could use it. Quiesce has no optional subgroups, so the subgroup is a gang of its own here.
nodes: [{name: n1, allocatable: {cpu: 2}}, {name: n2, allocatable: {cpu: 1}}]
gangs:
  - {name: core, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: optional, members: [{count: 2, requests: {cpu: 1}, on: [n1, n2]}]}
  - {name: next, members: [{count: 1, requests: {cpu: 1}}]}
script: [deleteNode: n2, settle, submit: next]
expect: {running: {core: 1, optional: 0, next: 1}, evictions: 1, reaches: [partialGang]}
