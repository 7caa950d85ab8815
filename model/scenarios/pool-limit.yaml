version: 1
name: pool-limit
about: Pods that take any model are charged to what each gets, and stop at the limit of that.
nodes:
  - {name: h, allocatable: {gpu: 2}, labels: {quiesce.dev/pool: H100}}
  - {name: l, allocatable: {gpu: 1}, labels: {quiesce.dev/pool: L4}}
queues: [{name: default, limit: {gpu@H100: 1}}]
gangs:
  - {name: serve, kind: solo, members: [{count: 3, requests: {gpu: 1}}]}
script: [submit: serve]
bounds: {faults: {restart: 1}}
expect: {running: {serve: 2}, evictions: 0}
