version: 1
name: slow-victims
about: Victims outlast every timer and come back. Their demand must last as long, or shares swing.
nodes: [{name: n1, allocatable: {cpu: 8}}]
queues: [{name: a}, {name: b}, {name: c}]
gangs:
  - {name: one, queue: a, members: [{count: 1, requests: {cpu: 4}}]}
  - {name: two, queue: b, priority: 1, members: [{count: 1, requests: {cpu: 4}}]}
  - {name: three, queue: c, priority: 2, members: [{count: 1, requests: {cpu: 7}}]}
script: [submit: one, settle, submit: two, settle, submit: three]
expect: {running: {one: 0, two: 0, three: 1}, evictions: 2}
