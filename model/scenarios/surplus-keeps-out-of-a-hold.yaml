version: 1
name: surplus-keeps-out-of-a-hold
about: >-
  An elastic gang loses its first member and is still at its minimum. The replacement only adds
  surplus, so it leaves the room to the gang that holds it.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - name: elastic
    min: 1
    members:
      - {role: leader, count: 1, requests: {cpu: 1}, on: [n1]}
      - {role: worker, count: 1, requests: {cpu: 1}, on: [n1]}
  - {name: large, members: [{count: 1, requests: {cpu: 2}}]}
script: [settle, deletePod: {gang: elastic, member: 0}]
expect: {reaches: [hold]}
