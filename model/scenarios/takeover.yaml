version: 1
name: takeover
about: >-
  A dead leader's binds, evictions and nominations are still on their way, or fail, while its
  successor decides.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: low, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: high, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
bounds: {faults: {takeover: 1, failedWrite: 1}}
expect: {running: {high: 1}, evictions: [0, 2], reaches: [lateWrite, claim]}
