version: 1
name: device-shared-by-a-gang
about: >-
  A gang's members share one claim, so they need nodes that reach the same device. The first node
  that takes one of them reaches a device that no other does.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
  - {name: n3, allocatable: {cpu: 1}}
devices:
  - {name: near, count: 1, classes: [link], nodes: [n1]}
  - {name: far, count: 1, classes: [link], nodes: [n2, n3]}
gangs:
  - {name: ring, members: [{count: 2, requests: {cpu: 1}, claim: {class: link, count: 1, shared: ring}}]}
bounds: {faults: {lostAnswer: 1}}
expect: {running: {ring: 2}, on: {ring: [n2, n3]}}
