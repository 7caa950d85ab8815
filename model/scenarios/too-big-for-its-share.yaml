version: 1
name: too-big-for-its-share
about: >-
  A gang of high priority is too big for its queue's fair share. If it preempted the gang that the
  share covers, the other queue would reclaim from it, and the three would take turns for ever.
nodes: [{name: n1, allocatable: {cpu: 6}}]
queues: [{name: team, guaranteed: {cpu: 3}}, {name: other}]
gangs:
  - {name: low, queue: team, members: [{count: 1, requests: {cpu: 3}, on: [n1]}]}
  - {name: rival, queue: other, priority: 20, arrives: anyTime, members: [{count: 1, requests: {cpu: 5}}]}
  - {name: high, queue: team, priority: 10, members: [{count: 1, requests: {cpu: 5}}]}
expect: {running: {low: 1, high: 0, rival: 0}}
