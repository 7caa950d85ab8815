version: 1
name: kueue-6925
about: Two borrowers of weight zero. Each must get half, after exactly one eviction.
nodes: [{name: n1, allocatable: {cpu: 8}}]
queues: [{name: lender, guaranteed: {cpu: 8}}, {name: a, weight: 0}, {name: b, weight: 0}]
gangs:
  - {name: a-high, queue: a, priority: 9001, members: [{count: 1, requests: {cpu: 4}, on: [n1]}]}
  - {name: a-low, queue: a, priority: 100, members: [{count: 1, requests: {cpu: 4}, on: [n1]}]}
  - {name: b, queue: b, members: [{count: 1, requests: {cpu: 4}}]}
script: [submit: b]
bounds: {lag: 2, lateAnswers: true}
expect: {running: {a-high: 1, a-low: 0, b: 1}, evictions: 1}
