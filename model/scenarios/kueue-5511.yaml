version: 1
name: kueue-5511
about: >-
  A deleted workload is scheduled. Its node fails, which arms a timer for a second pass, and it is
  deleted before that fires. Its successor must run, with nothing evicted.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
queues: [{name: default, limit: {cpu: 1}}]
gangs:
  - {name: w1, replaces: never, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: w2, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
script: [deleteNode: n1, delete: w1, settle, submit: w2]
bounds: {lag: 2, lateAnswers: true}
expect: {running: {w1: 0, w2: 1}, evictions: 0, reaches: [bind]}
