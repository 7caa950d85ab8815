version: 1
name: kueue-5511-victim
about: >-
  The intended victim is deleted first, so its eviction is answered "not found". The preemptor must
  run all the same.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: w1, replaces: never, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: w2, priority: 10, arrives: anyTime, members: [{count: 1, requests: {cpu: 1}}]}
script: [deletePod: {gang: w1, member: 0}]
bounds: {lag: 2, lateAnswers: true, faults: {failedWrite: 1}}
expect: {running: {w2: 1}, evictions: [0, 1], reaches: [writeToDeleted, timerOfDeleted]}
