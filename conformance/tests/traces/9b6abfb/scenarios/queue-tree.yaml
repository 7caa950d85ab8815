version: 1
name: queue-tree
about: A team's guarantee covers its queues together, and a limit above them binds both.
nodes: [{name: n1, allocatable: {cpu: 8, nvidia.com/gpu: 4}}]
queues:
  - {name: team, guaranteed: {nvidia.com/gpu: 2}, limit: {nvidia.com/gpu: 2}}
  - {name: x, parent: team, weight: 3}
  - {name: z, parent: team}
  - {name: guest}
gangs:
  - {name: loan, queue: guest, priority: 10, kind: solo, replaces: never, members: [{count: 2, requests: {cpu: 1, nvidia.com/gpu: 2}, on: [n1, n1]}]}
  - {name: x1, queue: x, arrives: anyTime, members: [{count: 1, requests: {cpu: 1, nvidia.com/gpu: 2}}]}
  - {name: z1, queue: z, arrives: anyTime, members: [{count: 1, requests: {cpu: 1, nvidia.com/gpu: 1}}]}
expect: {running: {loan: 1}, total: 2, reaches: [eviction]}
