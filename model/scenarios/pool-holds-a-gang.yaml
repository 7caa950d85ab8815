version: 1
name: pool-holds-a-gang
about: >-
  A gang that takes any model starts on one, and its lost member is replaced there, although the
  other has a free GPU.
nodes:
  - {name: h, allocatable: {gpu: 1}, labels: {quiesce.dev/pool: H100}}
  - {name: l, allocatable: {gpu: 2}, labels: {quiesce.dev/pool: L4}}
queues: [{name: default, guaranteed: {gpu@H100: 1}}]
gangs:
  - {name: train, members: [{count: 2, requests: {gpu: 1}}]}
script: [submit: train, rest, deletePod: {gang: train, member: 0}]
expect: {running: {train: 2}, on: {train: [l]}, evictions: 0}
