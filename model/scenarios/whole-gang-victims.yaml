version: 1
name: whole-gang-victims
about: >-
  Two queues, each with a small low gang and a large high one. "Only a starving gang reclaims" is
  not enough here.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: a, guaranteed: {cpu: 2}}, {name: b, guaranteed: {cpu: 2}}]
gangs:
  - {name: a-low, queue: a, arrives: anyTime, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: b-low, queue: b, arrives: anyTime, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: a-high, queue: a, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 4}}]}
  - {name: b-high, queue: b, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 4}}]}
bounds: {lag: 0}
expect: {running: {a-low: 1, b-low: 1}, reaches: [eviction]}
