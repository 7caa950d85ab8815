version: 1
name: pool-is-reclaimed
about: >-
  A team reclaims its H100 while its L4 is idle. The borrower is within its own guarantee by count,
  but that is of L4s, and it goes on there.
nodes:
  - {name: h, allocatable: {gpu: 1}, labels: {quiesce.dev/pool: H100}}
  - {name: l, allocatable: {gpu: 2}, labels: {quiesce.dev/pool: L4}}
queues:
  - {name: team, guaranteed: {gpu@H100: 1, gpu@L4: 1}}
  - {name: guest, guaranteed: {gpu@L4: 1}}
gangs:
  - {name: loan, queue: guest, members: [{count: 1, requests: {gpu: 1}, on: [h]}]}
  - {name: own, queue: team, members: [{count: 1, requests: {gpu: 1}, nodeSelector: {quiesce.dev/pool: H100}}]}
script: [submit: own]
bounds: {lag: 2, faults: {restart: 1}}
expect: {running: {own: 1, loan: 1}, reaches: [eviction]}
