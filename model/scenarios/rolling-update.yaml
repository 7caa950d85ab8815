version: 1
name: rolling-update
about: A rolling update takes a gang below its minimum for any length of time. Nothing is evicted.
nodes: [{name: n1, allocatable: {cpu: 4}}]
gangs:
  - {name: web, members: [{count: 3, requests: {cpu: 1}, on: [n1, n1, n1]}]}
script: [roll: web]
bounds: {faults: {restart: 1}}
expect: {running: {web: 3}, evictions: 0, reaches: [partialGang]}
