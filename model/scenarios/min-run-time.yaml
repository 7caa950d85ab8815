version: 1
name: min-run-time
about: A guarantee is reclaimed once one member of the borrower has run for the time that its queue inherits.
nodes: [{name: n1, allocatable: {cpu: 2}}]
queues:
  - {name: owner, guaranteed: {cpu: 2}}
  - {name: guests, minRunTime: 600}
  - {name: guest, parent: guests}
gangs:
  - {name: loan, queue: guest, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: own, queue: owner, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {own: 1, loan: 0}, evictions: 2, reaches: [claim]}
