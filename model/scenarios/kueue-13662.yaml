version: 1
name: kueue-13662
about: >-
  Victims exit at different times, and the first must not get back in while the second drains. With
  the report's quotas the claimant is covered by nothing, so here its queue owns the memory too.
nodes: [{name: n1, allocatable: {cpu: 10, memory: 10}}]
queues: [{name: q1, guaranteed: {cpu: 10, memory: 10}}, {name: q2}]
gangs:
  - {name: v1, queue: q2, priority: 100, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: v2, queue: q2, priority: 100, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: big, queue: q1, members: [{count: 1, requests: {cpu: 10, memory: 10}}]}
script: [submit: big]
bounds: {lag: 2, lateAnswers: true}
expect: {running: {big: 1, v1: 0, v2: 0}, evictions: 2}
