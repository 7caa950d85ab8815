version: 1
name: claim-is-outranked
about: Claimed room passes to a gang that outranks the claimant, with no further eviction.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: low, replaces: never, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: middle, priority: 5, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: high, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {high: 1, middle: 0}, evictions: [1, 2], reaches: [claim]}
