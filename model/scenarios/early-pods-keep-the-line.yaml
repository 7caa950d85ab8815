version: 1
name: early-pods-keep-the-line
about: >-
  A gang gets its pods only once it is admitted, and a younger job has its pod at once. The job
  does not take the quota for which the gang waits.
nodes: [{name: n1, allocatable: {cpu: 3}}]
queues: [{name: default, closed: true}, {name: team, limit: {cpu: 2}}]
gangs:
  - {name: old, queue: team, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: wide, queue: team, awaitsAdmission: true, minResources: {cpu: 2}, members: [{count: 2, requests: {cpu: 1}}]}
  - {name: young, queue: team, awaitsAdmission: true, joinsLate: true, minResources: {cpu: 1}, members: [{count: 1, requests: {cpu: 1}}]}
script: [settle, finish: old]
bounds: {faults: {restart: 1}}
expect: {running: {wide: 2, young: 0}, evictions: 0, reaches: [line]}
