version: 1
name: volcano-5130
about: A gang whose pods are being bound is charged once, so the next one is admitted and runs.
nodes: [{name: n1, allocatable: {cpu: 8}}]
queues: [{name: default, limit: {cpu: 4}}]
gangs:
  - {name: j1, awaitsAdmission: true, minResources: {cpu: 2}, members: [{count: 2, requests: {cpu: 1}}]}
  - {name: j2, awaitsAdmission: true, minResources: {cpu: 2}, members: [{count: 2, requests: {cpu: 1}}]}
script: [submit: j2]
bounds: {faults: {failedWrite: 1}}
expect: {running: {j1: 2, j2: 2}, evictions: 0}
