version: 1
name: topology-preferred
about: A preferred domain gives way when no single one has room.
nodes:
  - {name: a1, allocatable: {nvidia.com/gpu: 1}, labels: {rack: a}}
  - {name: b1, allocatable: {nvidia.com/gpu: 1}, labels: {rack: b}}
gangs:
  - {name: strict, requiredTopology: rack, members: [{count: 2, requests: {nvidia.com/gpu: 1}}]}
  - {name: lenient, kind: labelled, preferredTopology: rack, members: [{count: 2, requests: {nvidia.com/gpu: 1}}]}
expect: {running: {strict: 0, lenient: 2}}
