version: 1
name: finished-pods-deleted
about: A member succeeds and its pod is deleted. The other finishes its work, also after a restart.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: job, cleansUp: true, members: [{count: 2, requests: {cpu: 1}}]}
script: [settle, succeedPod: {gang: job, member: 0}]
bounds: {faults: {restart: 1}}
expect: {running: {job: 1}, evictions: 0, reaches: [partialGang]}
