version: 1
name: excluded-gang-holds-nothing
about: >-
  Two members need the same port and there is one node, so they can never start. No room or quota is
  kept for them, and a younger gang runs.
nodes: [{name: n1, allocatable: {cpu: 3}}]
queues: [{name: default, limit: {cpu: 3}}]
gangs:
  - {name: resident, members: [{count: 1, requests: {cpu: 2}, on: [n1]}]}
  - {name: pair, members: [{count: 2, requests: {cpu: 1}, hostPort: 80}]}
  - {name: younger, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {pair: 0, younger: 1}, evictions: 0}
