version: 1
name: kueue-8755
about: >-
  Re-creating the object that usage is kept under must not reset it. Quiesce has no Topology
  object, so here the queue and the node's entry are what comes back.
nodes: [{name: n1, allocatable: {cpu: 1}}]
queues: [{name: team, limit: {cpu: 2}}]
gangs:
  - {name: w1, queue: team, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: w2, queue: team, members: [{count: 1, requests: {cpu: 1}}]}
script: [deleteQueue: team, cordon: n1, setQueue: {name: team, limit: {cpu: 2}}, addNode: n1, submit: w2]
bounds: {lag: 2}
expect: {running: {w1: 1, w2: 0}, evictions: 0}
