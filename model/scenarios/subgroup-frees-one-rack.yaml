version: 1
name: subgroup-frees-one-rack
about: Each rack has one GPU free and one borrowed. A subgroup of two reclaims in one rack, and only there.
nodes:
  - {name: a1, allocatable: {nvidia.com/gpu: 2}, labels: {rack: a}}
  - {name: b1, allocatable: {nvidia.com/gpu: 2}, labels: {rack: b}}
queues: [{name: owner, guaranteed: {nvidia.com/gpu: 4}}, {name: guest, weight: 0}]
gangs:
  - {name: in-a, queue: guest, replaces: never, members: [{count: 1, requests: {nvidia.com/gpu: 1}, on: [a1]}]}
  - {name: in-b, queue: guest, replaces: never, members: [{count: 1, requests: {nvidia.com/gpu: 1}, on: [b1]}]}
  - name: job
    queue: owner
    members: [{count: 2, requests: {nvidia.com/gpu: 1}, subgroups: {size: 2, requiredTopology: rack}}]
expect: {running: {job: 2}, total: 3, evictions: 1, reaches: [claim]}
