version: 1
name: gang-roles
about: Each role has its own minimum, and only the members above them are taken singly.
nodes:
  - {name: n1, allocatable: {cpu: 3, nvidia.com/gpu: 2}}
  - {name: n2, allocatable: {cpu: 1, nvidia.com/gpu: 1}}
gangs:
  - name: training
    min: 2
    members:
      - {role: worker, count: 3, min: 1, requests: {cpu: 1, nvidia.com/gpu: 1}}
      - {role: master, count: 1, min: 1, requests: {cpu: 1}}
  - {name: urgent, priority: 10, members: [{count: 1, requests: {cpu: 1, nvidia.com/gpu: 1}}]}
script: [settle, submit: urgent]
expect: {running: {training: [2, 3], urgent: 1}, evictions: [0, 1]}
