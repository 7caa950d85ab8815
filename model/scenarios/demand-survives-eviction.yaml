version: 1
name: demand-survives-eviction
about: Two gangs that do not fit together. If a victim's demand died with it, the shares would swing.
nodes: [{name: n1, allocatable: {cpu: 3}}]
queues: [{name: a}, {name: b}]
gangs:
  - {name: one, queue: a, kind: solo, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: two, queue: b, kind: solo, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: three, queue: a, kind: solo, members: [{count: 1, requests: {cpu: 3}}]}
script: [deletePod: {gang: one, member: 0}]
expect: {total: 1}
