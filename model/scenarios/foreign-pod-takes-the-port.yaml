version: 1
name: foreign-pod-takes-the-port
about: >-
  Another scheduler's pod takes a claimant's port while the victim exits. The claim ends, and no
  room is held where the claimant can never go.
nodes: [{name: n1, allocatable: {cpu: 2, memory: 1}}]
gangs:
  - {name: low, members: [{count: 1, requests: {cpu: 2}, on: [n1]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 2}, hostPort: 80}]}
  - name: agent
    kind: foreign
    arrives: anyTime
    members: [{count: 1, requests: {memory: 1}, hostPort: 80, on: [n1]}]
expect: {total: 2, evictions: [0, 1], reaches: [claim]}
