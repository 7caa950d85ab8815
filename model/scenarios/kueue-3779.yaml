version: 1
name: kueue-3779
about: >-
  Priority and fair share disagree about a borrower and a best-effort pod, and must not evict in
  turn: either one eviction lets the small gang in, or nothing happens.
nodes: [{name: n1, allocatable: {cpu: 300m}}]
queues:
  - {name: a, guaranteed: {cpu: 150m}}
  - {name: b, guaranteed: {cpu: 150m}}
  - {name: best-effort}
gangs:
  - {name: big, queue: a, priority: 10, members: [{count: 1, requests: {cpu: 250m}, on: [n1]}]}
  - {name: low, queue: best-effort, members: [{count: 1, requests: {cpu: 50m}, on: [n1]}]}
  - {name: small, queue: a, priority: 10, members: [{count: 1, requests: {cpu: 50m}}]}
script: [submit: small]
bounds: {lag: 2, lateAnswers: true}
expect: {total: 2, evictions: [0, 1]}
