version: 1
name: idle-promise
about: One tiny pod declares the whole cluster as its minimum. Another queue still gets its share.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: a}, {name: b}]
gangs:
  - {name: squatter, queue: a, minResources: {cpu: 4}, members: [{count: 1, requests: {cpu: 10m}, on: [n1]}]}
  - {name: work, kind: solo, queue: b, members: [{count: 3, requests: {cpu: 1}}]}
expect: {running: {work: 2}, evictions: 0}
