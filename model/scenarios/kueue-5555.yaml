version: 1
name: kueue-5555
about: >-
  A node is deleted and re-created while the view lags. Either block is right for a gang that needs
  one, as long as all of its members share it. Each block has two hosts here, not four.
nodes:
  - {name: h1, allocatable: {cpu: 1}, labels: {block: b1}}
  - {name: h2, allocatable: {cpu: 1}, labels: {block: b1}}
  - {name: h3, allocatable: {cpu: 1}, labels: {block: b2}}
  - {name: h4, allocatable: {cpu: 1}, labels: {block: b2}}
gangs:
  - {name: job, requiredTopology: block, members: [{count: 2, requests: {cpu: 1}}]}
script: [deleteNode: h1, addNode: h1, submit: job]
bounds: {lag: 2}
expect: {running: {job: 2}, evictions: 0}
