version: 1
name: protected-victim
about: Either pod would make room. The one of lower priority is protected, so the other goes.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: critical, protected: true, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: low, priority: 1, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {critical: 1, low: 0, high: 1}, evictions: 1}
