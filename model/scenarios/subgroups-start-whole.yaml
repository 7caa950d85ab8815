version: 1
name: subgroups-start-whole
about: A second subgroup is surplus. It waits while only one of its pods would fit, and then starts whole.
nodes:
  - {name: n1, allocatable: {cpu: 3}}
  - {name: n2, allocatable: {cpu: 1}, absent: true}
gangs:
  - {name: job, min: 2, members: [{count: 4, requests: {cpu: 1}, subgroups: {size: 2}}]}
script: [settle, addNode: n2]
expect: {running: {job: 4}}
