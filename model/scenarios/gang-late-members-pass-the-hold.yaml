version: 1
name: gang-late-members-pass-the-hold
about: Room held for a waiting gang must not keep a running driver from the members that it declared.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: driver, min: 1, later: 1, minResources: {cpu: 2}, members: [{count: 2, requests: {cpu: 1}, on: [n1]}]}
  - {name: large, members: [{count: 1, requests: {cpu: 2}}]}
script: [grow: driver]
expect: {running: {driver: 2, large: 0}, evictions: 0, reaches: [hold]}
