version: 1
name: kueue-7157
about: >-
  A victim's exit wakes a gang that ranks higher and cannot run. The claimant must still be next.
  The large gang cannot run because no node takes it, and the claimant asks for 4, not 5,
  since 5 is above its fair share.
nodes: [{name: n1, allocatable: {cpu: 9}}]
queues: [{name: a}, {name: b}]
gangs:
  - {name: small, queue: a, kind: solo, members: [{count: 4, requests: {cpu: 2}, on: [n1, n1, n1, n1]}]}
  - {name: x, queue: b, priority: 999, members: [{count: 1, requests: {cpu: 6}, nodeSelector: {pool: none}}]}
  - {name: "y", queue: b, members: [{count: 1, requests: {cpu: 4}}]}
script: [submit: "y"]
expect: {running: {"y": 1, x: 0, small: 2}, evictions: 2}
