version: 1
name: victim-gains-a-member
about: >-
  A gang gets a new member while it is being evicted, and its controller is slow. The new pod is not
  taken for a victim's replacement, or that victim's demand would be forgotten in every round.
nodes:
  - {name: n1, allocatable: {cpu: 1, nvidia.com/gpu: 1}}
  - {name: n2, allocatable: {cpu: 3, nvidia.com/gpu: 2}}
queues: [{name: weighted, guaranteed: {nvidia.com/gpu: 1}}, {name: guaranteed, weight: 0, guaranteed: {cpu: 3}}]
gangs:
  - {name: large, queue: weighted, priority: 2, arrives: anyTime, members: [{count: 1, requests: {cpu: 2}}]}
  - name: elastic
    queue: guaranteed
    min: 2
    arrives: anyTime
    members:
      - {role: leader, count: 1, requests: {cpu: 1}}
      - {role: worker, count: 2, requests: {cpu: 1, nvidia.com/gpu: 1}}
  - {name: small, queue: weighted, priority: 2, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
bounds: {lag: 0}
expect: {running: {elastic: [2, 3]}}
