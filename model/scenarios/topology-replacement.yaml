version: 1
name: topology-replacement
about: A lost member is replaced inside its gang's rack, or the gang starts afresh in the other.
nodes:
  - {name: a1, allocatable: {nvidia.com/gpu: 1}, labels: {rack: a}}
  - {name: a2, allocatable: {nvidia.com/gpu: 1}, labels: {rack: a}}
  - {name: b1, allocatable: {nvidia.com/gpu: 2}, labels: {rack: b}}
gangs:
  - {name: job, requiredTopology: rack, members: [{count: 2, requests: {nvidia.com/gpu: 1}, on: [a1, a2]}]}
script: [deleteNode: a2, addNode: a2]
expect: {running: {job: 2}, reaches: [partialGang]}
