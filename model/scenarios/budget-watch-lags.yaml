version: 1
name: budget-watch-lags
about: >-
  A budget still seems to allow one eviction when the first has used it up. If `large` believed
  that, it would evict `small` and be refused the rest, the server would come back, and all would
  begin again. `waiter` only keeps `large` from holding the node.
nodes:
  - {name: n1, allocatable: {cpu: 2}}
  - {name: n2, allocatable: {gpu: 1}}
gangs:
  - {name: servers, kind: solo, maxUnavailable: 1, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: small, priority: 1, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: large, priority: 2, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: tenant, priority: 3, members: [{count: 1, requests: {gpu: 1}, on: [n2]}]}
  - {name: waiter, priority: 3, members: [{count: 1, requests: {gpu: 1}}]}
expect: {running: {servers: 1, small: 1, large: 0}, evictions: 1}
