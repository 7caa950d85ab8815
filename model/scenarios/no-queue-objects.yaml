version: 1
name: no-queue-objects
about: With no queue object at all, gangs run in `default` whatever queue they name.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: low, queue: one, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, queue: other, priority: 10, minResources: {cpu: 1}, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {high: 1, low: 0}, evictions: 1}
