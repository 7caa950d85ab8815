version: 1
name: admission-in-turn
about: Each of three gangs needs all of the queue's limit. One is admitted at a time.
nodes: [{name: n1, allocatable: {cpu: 3}}]
queues: [{name: team, limit: {cpu: 1}}]
gangs:
  - {name: one, queue: team, awaitsAdmission: true, minResources: {cpu: 1}, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: two, queue: team, awaitsAdmission: true, minResources: {cpu: 1}, members: [{count: 1, requests: {cpu: 1}}]}
  - {name: three, queue: team, awaitsAdmission: true, minResources: {cpu: 1}, members: [{count: 1, requests: {cpu: 1}}]}
script: [settle, finish: one]
bounds: {faults: {restart: 1}}
expect: {running: {two: 1, three: 0}, evictions: 0, reaches: [line]}
