version: 1
name: scaled-down
about: A gang is scaled down below its minimum. What is left runs on, though another gang waits.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: web, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: large, members: [{count: 1, requests: {cpu: 2}}]}
script: [shrink: {gang: web, members: 1}]
bounds: {faults: {restart: 1, relist: 1}}
expect: {running: {web: 1, large: 0}, evictions: 0, reaches: [partialGang]}
