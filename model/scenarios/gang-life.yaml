version: 1
name: gang-life
about: A gang waits for its members, starts whole, is repaired or released, and frees its room when done.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
gangs:
  - {name: pair, arrives: anyTime, members: [{count: 2, requests: {cpu: 1}}]}
  - {name: next, members: [{count: 1, requests: {cpu: 1}}]}
script: [settle, submit: next, finish: next]
bounds:
  mostFaults: 1
  faults: {podDeletion: 1, gangDeletion: 1, podSuccess: 1, podFailure: 1, nodeLoss: 1, failedWrite: 1, lostAnswer: 1, relist: 1, restart: 1}
expect: {total: [1, 2], reaches: [partialGang, writeToDeleted]}
