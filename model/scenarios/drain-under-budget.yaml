version: 1
name: drain-under-budget
about: >-
  A node is drained and there is no spare. Another gang could start in the room of the rest, but the
  budget does not cover them all, so none goes.
nodes: [{name: n1, allocatable: {cpu: 2}}, {name: n2, allocatable: {cpu: 1}}]
gangs:
  - {name: set, maxUnavailable: 2, members: [{count: 3, requests: {cpu: 1}, on: [n1, n1, n2]}]}
  - {name: other, members: [{count: 1, requests: {cpu: 1}}]}
script: [cordon: n2, settle, deletePod: {gang: set, member: 2}]
bounds: {lag: 0}
expect: {running: {set: 2, other: 0}, evictions: 0, reaches: [partialGang]}
