version: 1
name: kueue-13863
about: A large claimant's victims overlap those of a small one. Both must get their room.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: h, guaranteed: {cpu: 3}}, {name: s, guaranteed: {cpu: 1}}, {name: borrowers}]
gangs:
  - {name: filler, queue: borrowers, kind: solo, replaces: never, members: [{count: 4, requests: {cpu: 1}, on: [n1, n1, n1, n1]}]}
  - {name: small, queue: s, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: large, queue: h, members: [{count: 1, requests: {cpu: 3}}]}
script: [submit: small, submit: large]
expect: {running: {small: 1, large: 1}, evictions: 4}
