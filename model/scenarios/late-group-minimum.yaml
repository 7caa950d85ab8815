version: 1
name: late-group-minimum
about: >-
  Pods that start alone turn out to be part of a minimum that does not fit. They are released once,
  and their replacements wait for the group.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: pair, joinsLate: true, members: [{count: 2, requests: {cpu: 1}}]}
expect: {running: {pair: 0}, evictions: [0, 1]}
