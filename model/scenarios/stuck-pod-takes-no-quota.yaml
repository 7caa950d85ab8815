version: 1
name: stuck-pod-takes-no-quota
about: A member never finishes terminating, and its queue is at its limit. Its replacement runs elsewhere.
nodes: [{name: n1, allocatable: {cpu: 1}}, {name: n2, allocatable: {cpu: 1}}]
queues: [{name: team, limit: {cpu: 1}}]
gangs:
  - name: job
    queue: team
    exits: never
    replaces: whileExiting
    members: [{count: 1, requests: {cpu: 1}, on: [n1]}]
script: [deletePod: {gang: job, member: 0}]
expect: {running: {job: 1}, on: {job: [n2]}, evictions: 0, reaches: [stuckPod]}
