version: 1
name: preemption-under-two-faults
about: One pod preempts another while any two faults happen.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: low, kind: solo, replaces: whileExiting, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
bounds:
  batching: false
  mostFaults: 2
  faults: {podDeletion: 2, gangDeletion: 1, nodeLoss: 1, failedWrite: 2, lostAnswer: 2, relist: 1, restart: 1}
expect: {running: {high: 1, low: 0}, evictions: [1, 3], reaches: [timerOfDeleted]}
