version: 1
name: stream-within-a-guarantee
about: Its queue's guarantee covers the small gangs and not the large one. They still wait their turn.
nodes: [{name: n1, allocatable: {cpu: 4}}]
queues: [{name: team, guaranteed: {cpu: 2}}, {name: other}]
gangs:
  - {name: large, queue: team, members: [{count: 1, requests: {cpu: 3}}]}
  - name: stream
    kind: solo
    queue: team
    endless: true
    members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]
  - {name: neighbour, queue: other, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
expect: {running: {large: 1}, reaches: [hold]}
