version: 1
name: preemption-in-batches
about: One pod preempts another while any one fault happens, with late answers and batched events.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: low, kind: solo, replaces: whileExiting, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: high, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
bounds:
  lateAnswers: true
  mostFaults: 1
  faults: {podDeletion: 1, gangDeletion: 1, nodeLoss: 1, failedWrite: 1, lostAnswer: 1, relist: 1, restart: 1}
expect: {running: {high: 1, low: 0}, evictions: [1, 2], reaches: [timerOfDeleted]}
