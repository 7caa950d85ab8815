version: 1
name: kai-2208
about: >-
  A subgroup loses a member that cannot be replaced, and must not keep its room. Quiesce has no
  optional subgroups, so the subgroup is a gang of its own here.
nodes: [{name: n1, allocatable: {cpu: 3}}]
gangs:
  - {name: core, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: optional, replaces: never, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
script: [failPod: {gang: optional, member: 0}]
expect: {running: {core: 1, optional: 0}, evictions: 1, reaches: [partialGang]}
