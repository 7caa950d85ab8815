version: 1
name: volcano-4607
about: The owner needs one slot of a borrowing gang's two. Both members go, or neither.
nodes: [{name: n1, allocatable: {cpu: 2}}]
queues: [{name: owner, guaranteed: {cpu: 2}}, {name: borrower}]
gangs:
  - {name: pair, queue: borrower, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: one, queue: owner, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: one]
bounds: {lag: 2}
expect: {running: {pair: 0, one: 1}, evictions: 2}
