version: 1
name: replacement-in-closed-queue
about: Two members are lost while their queue is closed. Each replacement is placed as it appears.
nodes: [{name: n1, allocatable: {cpu: 3}}]
queues: [{name: team}]
gangs:
  - {name: set, queue: team, members: [{count: 3, requests: {cpu: 1}, on: [n1, n1, n1]}]}
script:
  - setQueue: {name: team, closed: true}
  - deletePod: {gang: set, member: 0}
  - deletePod: {gang: set, member: 1}
expect: {running: {set: 3}, evictions: 0, reaches: [partialGang]}
