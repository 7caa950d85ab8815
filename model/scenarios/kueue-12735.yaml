version: 1
name: kueue-12735
about: A node is not ready for a while and recovers. Its pod never left, so the next goes elsewhere.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
gangs:
  - {name: w, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: w2, members: [{count: 1, requests: {cpu: 1}}]}
script: [cordon: n1, rest, addNode: n1, submit: w2]
expect: {running: {w: 1, w2: 1}, on: {w: [n1], w2: [n2]}, evictions: 0}
