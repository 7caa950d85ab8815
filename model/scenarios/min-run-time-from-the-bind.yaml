version: 1
name: min-run-time-from-the-bind
about: >-
  A claimant may arrive while its victim's bind is still in flight, and the scheduler may restart.
  The victim runs its time all the same.
nodes: [{name: n1, allocatable: {cpu: 1}}]
queues: [{name: default, minRunTime: 600}]
gangs:
  - {name: low, kind: solo, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: high, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
bounds: {faults: {restart: 1}}
expect: {running: {low: 0, high: 1}, reaches: [claim]}
