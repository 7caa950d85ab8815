version: 1
name: kueue-2873
about: Taking a resource out of a queue's spec must not erase what its gangs use.
nodes: [{name: n1, allocatable: {cpu: 10}}]
queues: [{name: a, guaranteed: {cpu: 5}}, {name: b, guaranteed: {cpu: 5}}]
gangs:
  - {name: big, queue: a, members: [{count: 1, requests: {cpu: 8}, on: [n1]}]}
  - {name: owner, queue: b, members: [{count: 1, requests: {cpu: 5}}]}
script: [setQueue: {name: a}, submit: owner]
bounds: {lag: 2}
expect: {running: {big: 0, owner: 1}, evictions: 1}
