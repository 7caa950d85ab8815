version: 1
name: reserved-is-never-lent
about: Reserved room stays idle until its queue wants it.
nodes: [{name: n1, allocatable: {cpu: 3}}]
queues: [{name: owner, reserved: {cpu: 1}, guaranteed: {cpu: 1}}, {name: guest}]
gangs:
  - {name: loan, queue: guest, kind: solo, members: [{count: 3, requests: {cpu: 1}}]}
  - {name: own, queue: owner, members: [{count: 1, requests: {cpu: 1}}]}
script: [settle, submit: own]
expect: {running: {loan: 2, own: 1}, neverAbove: {loan: 2}, evictions: 0}
