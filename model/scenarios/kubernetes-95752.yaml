version: 1
name: kubernetes-95752
about: A victim never exits, and an equally good one is on another node. The claimant runs there.
nodes: [{name: n1, allocatable: {cpu: 1}}, {name: n2, allocatable: {cpu: 1}}]
gangs:
  - {name: quick, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: hung, exits: never, members: [{count: 1, requests: {cpu: 1}, on: [n2]}]}
  - {name: urgent, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {urgent: 1}, evictions: [1, 2], reaches: [stuckPod]}
