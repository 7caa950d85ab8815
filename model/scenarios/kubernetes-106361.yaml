version: 1
name: kubernetes-106361
about: A bind has landed and only its echo is late. Time alone must not free its room.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: p1, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: p2, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: p2]
bounds: {lag: 3, lateAnswers: true, faults: {lostAnswer: 1}}
expect: {running: {p1: 1, p2: 0}, evictions: 0, reaches: [lateWrite]}
