version: 1
name: elastic-gang-goes-whole
about: Evicting a minimum takes its gang's surplus too, also where that frees nothing of use.
nodes:
  - {name: n1, allocatable: {cpu: 2}}
  - {name: n2, allocatable: {cpu: 1}}
gangs:
  - {name: elastic, min: 1, members: [{count: 2, requests: {cpu: 1}, on: [n1, n2]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 2}}]}
script: [submit: high]
expect: {running: {high: 1, elastic: 1}, evictions: 2}
