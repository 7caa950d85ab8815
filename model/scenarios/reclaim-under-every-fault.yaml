version: 1
name: reclaim-under-every-fault
about: A gang reclaims from a borrowing gang while any one fault happens at any moment.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
queues: [{name: owner, guaranteed: {cpu: 2}}, {name: borrower}]
gangs:
  - {name: loan, queue: borrower, members: [{count: 2, requests: {cpu: 1}, on: [n1, n2]}]}
  - {name: claim, queue: owner, members: [{count: 2, requests: {cpu: 1}}]}
bounds:
  batching: false
  mostFaults: 1
  faults: {podDeletion: 1, gangDeletion: 1, podSuccess: 1, podFailure: 1, nodeLoss: 1, failedWrite: 1, lostAnswer: 1, relist: 1, restart: 1}
expect: {running: {claim: 2, loan: 0}, evictions: [2, 4], reaches: [writeToDeleted, lateWrite, partialGang]}
