version: 1
name: endless-arrivals
about: Small gangs finish and arrive for ever. Room is held for the large one, so it starts.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: large, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: stream, kind: solo, endless: true, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
expect: {running: {large: 1}, evictions: 0, reaches: [hold]}
