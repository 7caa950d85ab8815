version: 1
name: victims-all-late
about: Every victim may outstay its grace period. The claimant must not move from one to the next for ever.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
gangs:
  - {name: one, exits: late, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: two, exits: late, members: [{count: 1, requests: {cpu: 1}, on: [n2]}]}
  - {name: urgent, priority: 10, members: [{count: 2, requests: {cpu: 1}}]}
bounds: {lag: 0}
expect: {running: {urgent: 2}, evictions: 2, reaches: [stuckPod]}
