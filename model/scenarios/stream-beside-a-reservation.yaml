version: 1
name: stream-beside-a-reservation
about: A gang needs all that another queue does not reserve, while smaller ones arrive for ever. It starts.
nodes: [{name: n1, allocatable: {cpu: 8}}]
queues: [{name: idle, reserved: {cpu: 6}}]
gangs:
  - {name: large, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: stream, kind: solo, endless: true, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
expect: {running: {large: 1}, evictions: 0, reaches: [line]}
