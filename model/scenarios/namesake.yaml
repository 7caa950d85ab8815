version: 1
name: namesake
about: A pod is replaced under its own name while a write to it is in flight.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: low, kind: solo, namesakes: true, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: high, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
script: [deletePod: {gang: low, member: 0}]
bounds: {lag: 2}
expect: {running: {high: 1}, reaches: [writeToNamesake]}
