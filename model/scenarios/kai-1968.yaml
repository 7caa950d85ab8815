version: 1
name: kai-1968
about: A member that succeeded still counts, so the other one keeps running.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: pair, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
script: [succeedPod: {gang: pair, member: 0}]
bounds: {faults: {restart: 1, relist: 1}}
expect: {running: {pair: 1}, evictions: 0}
