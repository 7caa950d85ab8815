version: 1
name: finished-pods-still-count
about: A gang that is evicted after a member has succeeded and been deleted starts again without it.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: job, cleansUp: true, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: urgent, priority: 10, members: [{count: 1, requests: {cpu: 2}}]}
script: [succeedPod: {gang: job, member: 0}, settle, submit: urgent, settle, finish: urgent]
expect: {running: {job: 1}, evictions: 1}
