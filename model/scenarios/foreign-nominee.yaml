version: 1
name: foreign-nominee
about: Another scheduler preempts our pod for its own. The room is left to its nominee.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: ours, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - name: theirs
    kind: foreign
    priority: 10
    preempts: true
    arrives: anyTime
    members: [{count: 1, requests: {cpu: 1}, on: [n1]}]
expect: {running: {ours: 0, theirs: 1}, evictions: 0}
