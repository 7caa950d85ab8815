version: 1
name: claim-outlives-the-run
about: >-
  A replacement claims room in a closed queue, and then its gang's last running member is evicted.
  The gang is no longer one that has lost a member, so the claim is given up.
nodes:
  - {name: n1, allocatable: {cpu: 3}}
  - {name: n2, allocatable: {cpu: 1}}
queues: [{name: closing}, {name: other, guaranteed: {cpu: 2}}]
gangs:
  - {name: elastic, queue: closing, min: 2, members: [{count: 3, requests: {cpu: 1}}]}
  - {name: claimant, queue: other, arrives: anyTime, members: [{count: 1, requests: {cpu: 2}}]}
script: [setQueue: {name: closing, closed: true}, deletePod: {gang: elastic, member: 0}]
bounds: {lag: 0}
expect: {running: {claimant: 1}}
