version: 1
name: restart-while-victim-is-missing
about: The successor is told of the victims' demand, so it shares the cluster as its predecessor did.
nodes: [{name: n1, allocatable: {cpu: 8}}]
queues: [{name: a}, {name: b}, {name: c}]
gangs:
  - {name: one, queue: a, members: [{count: 1, requests: {cpu: 4}, on: [n1]}]}
  - {name: two, queue: b, priority: 1, members: [{count: 1, requests: {cpu: 4}, on: [n1]}]}
  - {name: three, queue: c, priority: 2, members: [{count: 1, requests: {cpu: 7}}]}
bounds: {lag: 0, faults: {restart: 1}}
expect: {running: {three: 1}, evictions: [2, 4], reaches: [claim]}
