version: 1
name: never-takes-no-claimed-room
about: A gang that may not preempt does not take the room that victims left for another.
nodes: [{name: n1, allocatable: {cpu: 1}}, {name: n2, allocatable: {cpu: 1}}]
gangs:
  - {name: low, kind: solo, members: [{count: 2, requests: {cpu: 1}, on: [n1, n2]}]}
  - {name: middle, priority: 5, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: polite, priority: 10, neverEvicts: true, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: polite]
bounds: {lag: 0}
expect: {running: {middle: 1}, evictions: 1, reaches: [claim]}
