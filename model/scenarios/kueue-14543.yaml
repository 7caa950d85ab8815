version: 1
name: kueue-14543
about: >-
  A victim in the claimant's own queue justifies a foreign one and is then spared. The final victim
  set is what has to be justified.
nodes: [{name: n1, allocatable: {cpu: 6}}]
queues: [{name: a}, {name: b}]
gangs:
  - {name: a-lo, queue: a, members: [{count: 1, requests: {cpu: 2}, on: [n1]}]}
  - {name: b1, queue: b, members: [{count: 1, requests: {cpu: 4}, on: [n1]}]}
  - {name: a-hi, queue: a, priority: 100, members: [{count: 1, requests: {cpu: 3}}]}
script: [submit: a-hi]
bounds: {lag: 2, lateAnswers: true}
expect: {running: {a-lo: 1, a-hi: 1, b1: 0}, evictions: 1}
