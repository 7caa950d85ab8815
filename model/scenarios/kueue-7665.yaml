version: 1
name: kueue-7665
about: An eviction fails, and then nothing else happens. It must be sent again.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: low, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: high]
bounds: {faults: {failedWrite: 2, lostAnswer: 1}}
expect: {running: {low: 0, high: 1}, evictions: 1}
