version: 1
name: borrower-loses-its-queue
about: One borrower's queue is deleted and another's is given a child. Both can still be reclaimed.
nodes: [{name: n1, allocatable: {cpu: 2}}]
queues: [{name: owner, guaranteed: {cpu: 2}}, {name: gone}, {name: grown}]
gangs:
  - {name: one, queue: gone, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: two, queue: grown, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: own, queue: owner, members: [{count: 1, requests: {cpu: 2}}]}
script: [deleteQueue: gone, setQueue: {name: child, parent: grown}, submit: own]
expect: {running: {own: 1}, evictions: 2}
