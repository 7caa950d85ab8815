version: 1
name: subgroups-in-racks
about: >-
  A gang needs one block, and each of its two subgroups one rack. The tighter block has room enough,
  but in racks of 3 and 1.
nodes:
  - {name: a1, allocatable: {nvidia.com/gpu: 3}, labels: {block: a, rack: a1}}
  - {name: a2, allocatable: {nvidia.com/gpu: 1}, labels: {block: a, rack: a2}}
  - {name: b1, allocatable: {nvidia.com/gpu: 3}, labels: {block: b, rack: b1}}
  - {name: b2, allocatable: {nvidia.com/gpu: 2}, labels: {block: b, rack: b2}}
gangs:
  - name: job
    requiredTopology: block
    members: [{count: 4, requests: {nvidia.com/gpu: 1}, subgroups: {size: 2, requiredTopology: rack}}]
expect: {running: {job: 4}, on: {job: [b1, b2]}}
