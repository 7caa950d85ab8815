version: 1
name: kubernetes-134249
about: An unrelated deletion wakes a preemptor whose eviction is still in flight. It is sent once.
nodes:
  - {name: n1, allocatable: {cpu: 2}}
  - {name: n2, allocatable: {cpu: 1}}
gangs:
  - {name: victim, members: [{count: 1, requests: {cpu: 2}, on: [n1]}]}
  - {name: other, priority: 10, members: [{count: 1, requests: {cpu: 1}, on: [n2]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 2}}]}
script: [submit: high, delete: other]
bounds: {lag: 2, lateAnswers: true}
expect: {running: {high: 1, victim: 0}, evictions: 1}
