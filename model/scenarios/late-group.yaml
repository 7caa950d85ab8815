version: 1
name: late-group
about: >-
  A StatefulSet of three has room for two, and each pod is put into its group a moment after it
  appears. The third must not evict the others as a starving gang of one.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: set, min: 1, joinsLate: true, namesakes: true, members: [{count: 3, requests: {cpu: 1}}]}
script: [settle, deletePod: {gang: set, member: 0}]
expect: {running: {set: 2}, evictions: 0}
