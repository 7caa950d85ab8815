version: 1
name: nothing-permitted
about: Victims that are protected or not reclaimable stay, and so do those of a gang that never evicts.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
  - {name: n3, allocatable: {cpu: 2}}
queues: [{name: owner, guaranteed: {cpu: 4}}, {name: keeps, reclaimable: false}, {name: guest}]
gangs:
  - {name: kept, queue: keeps, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: critical, queue: guest, protected: true, members: [{count: 1, requests: {cpu: 1}, on: [n2]}]}
  - {name: exposed, queue: guest, members: [{count: 1, requests: {cpu: 2}, on: [n3]}]}
  - {name: polite, queue: owner, neverEvicts: true, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: wide, queue: owner, members: [{count: 3, requests: {cpu: 1}}]}
expect: {running: {polite: 0, wide: 0}, total: 3, evictions: 0}
