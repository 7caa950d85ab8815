version: 1
name: nothing-permitted
about: Victims that are protected or not reclaimable stay, and so do those of a gang that never evicts.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
  - {name: n3, allocatable: {memory: 1}}
queues: [{name: owner, guaranteed: {cpu: 2, memory: 1}}, {name: keeps, reclaimable: false}, {name: guest}]
gangs:
  - {name: kept, queue: keeps, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: critical, queue: guest, protected: true, members: [{count: 1, requests: {cpu: 1}, on: [n2]}]}
  - {name: exposed, queue: guest, members: [{count: 1, requests: {memory: 1}, on: [n3]}]}
  - {name: polite, queue: owner, neverEvicts: true, members: [{count: 1, requests: {memory: 1}}]}
  - {name: eager, queue: owner, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {polite: 0, eager: 0}, total: 3, evictions: 0}
