version: 1
name: kueue-534
about: A gang needs all of its queue's limit while younger, smaller ones arrive for ever. It starts.
nodes: [{name: n1, allocatable: {cpu: 8}}]
queues: [{name: team, limit: {cpu: 2}}]
gangs:
  - {name: large, queue: team, members: [{count: 1, requests: {cpu: 2}}]}
  - name: stream
    kind: solo
    queue: team
    endless: true
    members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]
expect: {running: {large: 1}, evictions: 0, reaches: [line]}
