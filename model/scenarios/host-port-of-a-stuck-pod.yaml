version: 1
name: host-port-of-a-stuck-pod
about: A victim never exits and so keeps its port. The claimant turns to the other node.
nodes: [{name: n1, allocatable: {cpu: 2}}, {name: n2, allocatable: {cpu: 2}}]
gangs:
  - {name: quick, members: [{count: 1, requests: {cpu: 1}, hostPort: 80, on: [n1]}]}
  - {name: hung, exits: never, members: [{count: 1, requests: {cpu: 1}, hostPort: 80, on: [n2]}]}
  - {name: urgent, priority: 10, members: [{count: 1, requests: {cpu: 1}, hostPort: 80}]}
expect: {running: {urgent: 1}, evictions: [1, 2], reaches: [stuckPod]}
