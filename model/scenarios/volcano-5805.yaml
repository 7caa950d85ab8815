version: 1
name: volcano-5805
about: A gang loses a member and a fresh pod competes for its room. The remnant heals or leaves.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
gangs:
  - {name: pair, members: [{count: 2, requests: {cpu: 1}, on: [n1, n2]}]}
  - {name: fresh, members: [{count: 1, requests: {cpu: 1}}]}
script: [cordon: n2, deletePod: {gang: pair, member: 1}, submit: fresh, addNode: n2]
expect: {total: [1, 2], reaches: [partialGang]}
