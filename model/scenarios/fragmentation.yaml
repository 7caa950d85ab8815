version: 1
name: fragmentation
about: Unequal members fit only one way round, which largest-first packing does not find.
nodes:
  - {name: n1, allocatable: {cpu: 3, nvidia.com/gpu: 1}}
  - {name: n2, allocatable: {cpu: 4, nvidia.com/gpu: 4}}
gangs:
  - name: job
    arrives: anyTime
    members:
      - {role: large, count: 1, requests: {cpu: 3}}
      - {role: small, count: 1, requests: {cpu: 2, nvidia.com/gpu: 1}}
      - {role: wide, count: 1, requests: {cpu: 2, nvidia.com/gpu: 1}}
  - {name: too-big, members: [{count: 1, requests: {cpu: 5}}]}
expect: {running: {job: 3, too-big: 0}}
