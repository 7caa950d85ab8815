version: 1
name: pool-of-the-charge
about: >-
  Two teams are guaranteed an L4, and the pods of both fit only the H100. If a claimant were ranked
  by the pool of its guarantee and then charged for what it got, they would evict each other in turn.
nodes:
  - {name: h, allocatable: {gpu: 1, cpu: 2}, labels: {quiesce.dev/pool: H100}}
  - {name: l, allocatable: {gpu: 2, cpu: 1}, labels: {quiesce.dev/pool: L4}}
queues: [{name: a, guaranteed: {gpu@L4: 1}}, {name: b, guaranteed: {gpu@L4: 1}}]
gangs:
  - {name: first, queue: a, members: [{count: 1, requests: {gpu: 1, cpu: 2}, on: [h]}]}
  - {name: second, queue: b, members: [{count: 1, requests: {gpu: 1, cpu: 2}}]}
script: [submit: second]
expect: {running: {first: 1, second: 0}, evictions: 0}
