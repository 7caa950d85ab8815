version: 1
name: foreign-pod
about: Another scheduler's pod takes claimed room. The claim moves or ends, and nothing is overfilled.
nodes:
  - {name: n1, allocatable: {cpu: 3}}
  - {name: n2, allocatable: {cpu: 3}}
gangs:
  - {name: low, kind: solo, members: [{count: 2, requests: {cpu: 2}, on: [n1, n2]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 3}}]}
  - {name: daemon, kind: foreign, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}, on: [n2]}]}
expect: {running: {high: 1}}
