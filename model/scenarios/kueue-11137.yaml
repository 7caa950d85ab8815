version: 1
name: kueue-11137
about: Requests whose sum or whose millicores pass 64 bits must not wrap and slip under a limit.
nodes: [{name: n1, allocatable: {cpu: "1e17", memory: "1e20"}}]
queues: [{name: default, limit: {cpu: 10, memory: 10Gi}}]
gangs:
  - {name: bytes, members: [{count: 4, requests: {memory: "5e18"}}]}
  - {name: cpus, members: [{count: 2, requests: {cpu: "1e16"}}]}
  - {name: modest, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {bytes: 0, cpus: 0, modest: 1}}
